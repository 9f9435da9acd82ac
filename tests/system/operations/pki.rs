//! Certificates and NATS credentials that last for one test.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::file;
use crate::support::*;

/// The files of a CA, and of a certificate for 127.0.0.1 that it has signed.
pub struct Pki {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

impl Pki {
    pub fn new(world: &World, name: &str) -> Self {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, name);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &ca).unwrap();
        Self {
            ca: file(world, &format!("{name}-ca.pem"), ca.pem()),
            certificate: file(world, &format!("{name}.pem"), leaf.pem()),
            key: file(world, &format!("{name}-key.pem"), key.serialize_pem()),
        }
    }
}

/// A NATS JWT in which `issuer` vouches for `subject` as an operator, account or user.
fn jwt(issuer: &nkeys::KeyPair, subject: &nkeys::KeyPair, kind: &str, claims: Value) -> String {
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let nats = claims.with(json!({"type": kind, "version": 2}));
    let body = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "name": kind, "iat": 1, "nats": nats});
    let signed = format!("{}.{}", encode(json!({"typ": "JWT", "alg": "ed25519-nkey"})), encode(body));
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// The configuration of a server in operator mode, and the credentials of a user of its one account.
pub fn operator_mode() -> (String, String) {
    let operator = nkeys::KeyPair::new_operator();
    let user = nkeys::KeyPair::new_user();
    let system = nkeys::KeyPair::new_account();
    let account = nkeys::KeyPair::new_account();
    let unlimited = |names: &[&str]| Value::from_iter(names.iter().map(|name| (*name, -1)));
    let limits = unlimited(&["subs", "data", "payload", "conn", "mem_storage", "disk_storage", "streams", "consumer"]);
    let config = format!(
        "operator: {:?}\nsystem_account: {1}\nresolver: MEMORY\nresolver_preload {{\n{1}: {2:?}\n{3}: {4:?}\n}}",
        jwt(&operator, &operator, "operator", json!({})),
        system.public_key(),
        jwt(&operator, &system, "account", json!({})),
        account.public_key(),
        jwt(&operator, &account, "account", json!({"limits": limits})),
    );
    let framed = |what: &str, text: String| format!("-----BEGIN {what}-----\n{text}\n------END {what}------\n\n");
    let token = framed("NATS USER JWT", jwt(&account, &user, "user", unlimited(&["subs", "data", "payload"])));
    (config, token + &framed("USER NKEY SEED", user.seed().unwrap()))
}

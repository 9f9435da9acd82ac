//! The tokens that the API server accepts, and its key for service accounts' tokens.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};

use crate::error::{Doing, Error};
use crate::process::Folder;
use crate::random;

/// The controller manager and the readiness checks, whose requests the audit log leaves out.
pub(super) const CONTROL_PLANE_USER: &str = "rondo-control-plane";

/// What comes before the point in the DER `SubjectPublicKeyInfo` of any P-256 key (RFC 5480).
const P256_HEADER: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// Who a kubeconfig or a request speaks as.
#[derive(Clone, Copy)]
pub(super) enum Identity<'a> {
    Admin,
    /// The administrator, impersonating a user of this name.
    AdminAs(&'a str),
    ControlPlane,
}

pub(super) struct Credentials {
    admin: String,
    control_plane: String,
}

impl Credentials {
    pub(super) fn generate() -> Result<Credentials, Error> {
        Ok(Credentials { admin: random::token()?, control_plane: random::token()? })
    }

    pub(super) fn token(&self, identity: Identity) -> &str {
        match identity {
            Identity::Admin | Identity::AdminAs(_) => &self.admin,
            Identity::ControlPlane => &self.control_plane,
        }
    }

    /// Writes the tokens and a new key, and returns the API server's flags.
    pub(super) fn write(&self, folder: &Folder) -> Result<Vec<String>, Error> {
        let tokens = [(&self.admin, "admin"), (&self.control_plane, CONTROL_PLANE_USER)]
            .map(|(token, user)| format!("{token},{user},{user},system:masters\n"));
        let (private, public) = key_pair().doing("generating the service account key")?;
        let files = [
            ("token-auth-file", "tokens.csv", tokens.concat()),
            ("service-account-signing-key-file", "service-accounts.key", private),
            ("service-account-key-file", "service-accounts.pub", public),
        ];
        let mut flags = Vec::new();
        for (flag, file, contents) in files {
            folder.write(file, &contents)?;
            flags.push(format!("--{flag}={file}"));
        }
        Ok(flags)
    }
}

/// A new private key for service accounts' tokens and its public key, in PEM.
pub fn key_pair() -> io::Result<(String, String)> {
    let algorithm = &ECDSA_P256_SHA256_ASN1_SIGNING;
    let random = SystemRandom::new();
    let private = EcdsaKeyPair::generate_pkcs8(algorithm, &random).map_err(|e| io::Error::other(e.to_string()))?;
    let pair =
        EcdsaKeyPair::from_pkcs8(algorithm, private.as_ref(), &random).map_err(|e| io::Error::other(e.to_string()))?;
    let public = [P256_HEADER, pair.public_key().as_ref()].concat();
    Ok((pem("PRIVATE KEY", private.as_ref()), pem("PUBLIC KEY", &public)))
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|chunk| STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

//! What works with kubectl works with Rondo: proxies, tokens, certificates and plugins.

mod proxy;

use std::process::Command;

use rondo_cluster::{Cluster, Error, Path};
use rondo_devcluster::{ControlPlane, Options};
use rondo_kube::Config;
use rondo_objects::json::text;

use self::proxy::{LOGIN, Proxy};
use crate::operations::file;
use crate::operations::pki::Pki;
use crate::support::*;

/// The administrator's kubeconfig.
fn admin(plane: &ControlPlane) -> Value {
    parse(&std::fs::read_to_string(plane.kubeconfig()).unwrap()).remove(0)
}

/// The administrator's token for the shared cluster.
fn token() -> String {
    text(&admin(plane()), "/users/0/user/token").into()
}

/// A kubeconfig for a cluster, with this entry as its user.
fn as_user(plane: &ControlPlane, user: Value) -> Value {
    let mut kubeconfig = admin(plane);
    kubeconfig["users"][0]["user"] = user;
    kubeconfig
}

fn connect(world: &World, kubeconfig: &Value) -> Cluster {
    let config = Config::load(Some(file(world, "kubeconfig", kubeconfig.to_string()).as_ref()), None).unwrap();
    block_on(async { rondo_kube::connect(config) }).unwrap()
}

/// Makes a request that needs valid credentials.
fn read(cluster: &Cluster) -> Result<(), Error> {
    block_on(cluster.get_metadata(&Path::collection("v1", "namespaces", "").named("default"))).map(drop)
}

/// Runs `rondo status` with these variables, and with the kubeconfig last in a list whose other files are absent or
/// blank. The error is what the command printed.
fn status(world: &World, kubeconfig: &Value, variables: &[(&str, &str)]) -> Result<(), String> {
    let blank = file(world, "blank", r#"{"current-context": ""}"#);
    let list = format!("/absent/kubeconfig:{blank}:{}", file(world, "kubeconfig", kubeconfig.to_string()));
    let mut command = world.command(&["status"]);
    command.env("KUBECONFIG", list).envs(["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"].map(|name| (name, "")));
    let output = command.envs(variables.iter().copied()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

#[test]
fn http_and_socks_proxies_are_used_when_go_would_use_them() {
    let world = World::idle();
    let proxy = Proxy::start();
    let mut far = admin(plane());
    // Only the proxy can resolve this name.
    let server = plane().url().replace("127.0.0.1", "api.test");
    far["clusters"][0]["cluster"] =
        far["clusters"][0]["cluster"].clone().with(json!({"server": server, "tls-server-name": "127.0.0.1"}));
    let asked = || Vec::from_iter(proxy.hosts.lock().unwrap().drain(..)).pop();

    for scheme in ["", "http://", "socks5://"] {
        let url = format!("{scheme}{LOGIN}@{}", proxy.address);
        status(&world, &far, &[("https_proxy", &url), ("NO_PROXY", "other.test,10.0.0.0/8")]).unwrap();
        assert_eq!(asked().unwrap(), "api.test");
        status(&world, &admin(plane()), &[("HTTPS_PROXY", &url)]).unwrap();
        assert_eq!(asked(), None);

        let mut own = far.clone();
        own["clusters"][0]["cluster"]["proxy-url"] = url.into();
        status(&world, &own, &[("HTTPS_PROXY", "not a url"), ("NO_PROXY", "*")]).unwrap();
        assert_eq!(asked().unwrap(), "api.test");
    }

    let said = status(&world, &far, &[("HTTPS_PROXY", &format!("http://ann:hunter2@{}", proxy.address))]).unwrap_err();
    assert!(said.contains(&format!("the proxy http://{}", proxy.address)) && !said.contains("hunter"), "{said}");
}

#[test]
fn tokens_are_read_as_kubectl_reads_them() {
    let world = World::idle();
    let token = token();
    for user in [
        json!({"tokenFile": file(&world, "line", format!("{token}\r\n"))}),
        json!({"token": "", "tokenFile": "line", "client-certificate": "", "client-key-data": "", "as": ""}),
        json!({"token": "stale", "tokenFile": "line"}),
        json!({"token": token, "tokenFile": "absent"}),
        json!({"token": token, "as": "ann", "as-groups": ["a", "system:masters"], "as-user-extra": {"a.b/c": ["d"]}}),
    ] {
        status(&world, &as_user(plane(), user.clone()), &[]).unwrap_or_else(|said| panic!("{user}: {said}"));
    }
}

#[test]
fn a_tenants_token_with_a_line_end_works_and_a_broken_one_stalls() {
    let world = World::new();
    let give = |token: String| {
        let kubeconfig = as_user(plane(), json!({"token": token}));
        world.apply(&secret("access", json!({"kubeconfig": kubeconfig.to_string()})));
    };
    let app = world.app("app").spec(json!({"target": {"kubeconfigSecret": {"name": "access"}}}));

    give(format!("{}\n", token()));
    app.emit(&[&kv("a", "1")]).ready();

    give(format!("{}\nmore", token()));
    app.stalls("its token has a line end");
}

/// A user whose credential plugin answers with `status`. Another call changes the answer of every such plugin in the
/// world. Each run adds a byte to the file `answer.runs`.
fn plugin(world: &World, status: Value) -> Value {
    let answer = file(world, "answer", json!({"kind": "ExecCredential", "status": status}).to_string());
    let script = format!("echo >> {answer}.runs; cat {answer}");
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}})
}

#[test]
fn a_plugin_runs_once_and_again_when_its_token_is_refused_or_expires() {
    let world = World::idle();
    let runs = || std::fs::read(world.folder.path().join("answer.runs")).unwrap().len();
    let cluster = connect(&world, &as_user(plane(), plugin(&world, json!({"token": "revoked"}))));
    assert_eq!(read(&cluster).unwrap_err().code(), 401);

    plugin(&world, json!({"token": token()}));
    wait("a new token", || read(&cluster).is_ok());

    let before = runs();
    for _ in 0..20 {
        read(&cluster).unwrap();
    }
    assert_eq!(runs(), before);

    let expired = plugin(&world, json!({"token": token(), "expirationTimestamp": "2020-01-01T00:00:00Z"}));
    let cluster = connect(&world, &as_user(plane(), expired));
    wait("two more runs", || read(&cluster).is_ok() && runs() >= before + 2);

    let missing = json!({"exec": {"command": "no-such-plugin", "installHint": "get it from your team"}});
    assert_has(&status(&world, &as_user(plane(), missing), &[]).unwrap_err(), "get it from your team");
}

#[test]
fn certificates_of_version_1_work_and_are_fetched_again_when_refused() {
    let world = World::idle();
    let openssl = |script: &str| {
        let output = Command::new("sh").args(["-ec", script]).current_dir(world.folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    // The key has a section of parameters before it. Newer OpenSSL makes version 1 only when it is asked to.
    openssl(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=ca
         openssl ecparam -name prime256v1 -genkey -out v1.key
         v1=$(openssl req -help 2>&1 | grep -o -- -x509v1 || true)
         if [ -n \"$v1\" ]; then
           openssl req -new -x509v1 -key v1.key -subj /O=system:masters/CN=ann -CA ca.crt -CAkey ca.key \
             -config /dev/null -out v1.crt
         else
           openssl req -new -key v1.key -subj /O=system:masters/CN=ann |
             openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 1 -out v1.crt
         fi
         openssl x509 -in v1.crt -noout -text | grep 'Version: 1 '",
    );
    let trust = [format!("--client-ca-file={}", world.folder.path().join("ca.crt").display())];
    let plane =
        ControlPlane::start_with(programs(), Options { audit: false, controllers: false }, &[], &trust).unwrap();

    let stranger = Pki::new(&world, "stranger");
    let content = |name: &str| std::fs::read_to_string(world.folder.path().join(name)).unwrap();
    let given = |certificate: &str, key: &str| {
        plugin(&world, json!({"clientCertificateData": content(certificate), "clientKeyData": content(key)}))
    };
    let files = json!({"client-certificate": stranger.certificate, "client-key": stranger.key});
    let clusters =
        [files, given(&stranger.certificate, &stranger.key)].map(|user| connect(&world, &as_user(&plane, user)));

    for cluster in &clusters {
        assert!(read(cluster).is_err());
    }

    // Both the plugin's answer and the files are replaced with a certificate that the server trusts.
    given("v1.crt", "v1.key");
    file(&world, &stranger.certificate, content("v1.crt"));
    file(&world, &stranger.key, content("v1.key"));
    for cluster in &clusters {
        wait("the new certificate", || read(cluster).is_ok());
    }
}

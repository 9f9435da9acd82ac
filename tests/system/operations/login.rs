//! Each way of logging in to NATS, with the right credentials and with wrong ones.

use super::pki::{Pki, operator_mode};
use super::server::Server;
use super::{file, refusal};
use crate::support::*;

/// Checks that a Rondo with these flags takes a Composition through all stages.
fn assert_works(world: &World, server: &Server, flags: &[&str]) {
    world.start(&[&[server.flag().as_str()], flags].concat());
    world.barrier();
    world.stop();
}

#[test]
fn a_password_serves_from_a_url_or_a_variable_and_is_never_shown() {
    let world = World::idle();
    let server = Server::new("authorization { user: ann, password: \"hunter/2\" }");

    let mut command = world.run_command(&[&server.flag()]);
    command.envs([("NATS_USER", "ann"), ("NATS_PASSWORD", "hunter/2"), ("NATS_CREDS", "")]);
    let process = world.spawn_command(command);
    world.barrier();
    process.stop();

    let mut command =
        world.run_command(&["--roles=slicer", &format!("--nats-url=ann:hunter%2F2@{}", server.address())]);
    command.env("RUST_LOG", "trace");
    let process = world.spawn_command(command);
    world.logs("running the slicer");
    process.stop();

    let refused = refusal(&world, &[&format!("--nats-url=nats://ann:hunter3@{}", server.address())]);
    assert_has(&refused, &format!("{} (with the user ann and its password): authorization", server.address()));
    assert_has(&refusal(&world, &[&server.flag()]), "with no credentials");

    let help =
        world.run_command(&["--help"]).env("NATS_PASSWORD", "hunter/2").stdout(std::process::Stdio::piped()).output();
    let help = String::from_utf8(help.unwrap().stdout).unwrap();
    assert!(help.contains("NATS_PASSWORD"));
    assert!(!help.contains("hunter"));
    assert!(!world.log().contains("hunter"));
}

#[test]
fn a_token_serves() {
    let world = World::idle();
    let server = Server::new("authorization { token: hunter2 }");

    assert_works(&world, &server, &["--nats-token=hunter2"]);
    assert_has(&refusal(&world, &[&server.flag(), "--nats-token=hunter3"]), "(with a token): authorization");
    assert!(!world.log().contains("hunter"));
}

#[test]
fn an_nkey_serves() {
    let world = World::idle();
    let user = nkeys::KeyPair::new_user();
    let server = Server::new(&format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()));

    assert_works(&world, &server, &["--nats-nkey", &file(&world, "user.nk", user.seed().unwrap() + "\n")]);

    for (name, seed) in [("stranger.nk", nkeys::KeyPair::new_user().seed().unwrap()), ("cut.nk", "SUHUNTER".into())] {
        assert_has(&refusal(&world, &[&server.flag(), "--nats-nkey", &file(&world, name, &seed)]), name);
        assert!(!world.log().contains(&seed));
    }
}

#[test]
fn a_credentials_file_serves() {
    let world = World::idle();
    let (config, credentials) = operator_mode();
    let server = Server::new(&config);

    assert_works(&world, &server, &["--nats-creds", &file(&world, "user.creds", credentials)]);

    let stranger = file(&world, "stranger.creds", operator_mode().1);
    assert_has(&refusal(&world, &[&server.flag(), "--nats-creds", &stranger]), "stranger.creds): authorization");
}

#[test]
fn tls_and_mutual_tls_serve_and_a_certificate_that_is_refused_is_not_waited_for() {
    let world = World::idle();
    let servers = Pki::new(&world, "server");
    let clients = Pki::new(&world, "client");
    let tls = |more: &str| {
        Server::new(&format!(
            "tls {{ cert_file: {:?}, key_file: {:?}, timeout: 10, {more} }}",
            servers.certificate, servers.key
        ))
    };
    let plain = tls("");
    let mutual = tls(&format!("verify: true, ca_file: {:?}", clients.ca));
    let trust = ["--nats-tlsca", &servers.ca];

    assert_works(&world, &plain, &trust);
    assert_works(
        &world,
        &mutual,
        &[trust, ["--nats-tlscert", &clients.certificate], ["--nats-tlskey", &clients.key]].concat(),
    );

    let refused = refusal(&world, &[&plain.flag(), "--nats-tlsca", &clients.ca]);
    assert!(refused.contains("client-ca.pem") && refused.contains("UnknownIssuer"), "{refused}");
    assert_has(&refusal(&world, &[&mutual.flag(), trust[0], trust[1]]), "Certificate");
    assert_has(&refusal(&world, &trust), "TLS");
}

#[test]
fn flags_and_files_that_cannot_work_are_named() {
    let world = World::idle();
    let rubbish = file(&world, "rubbish", "hunter2");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let cases: [(&[&str], &str); 13] = [
        (&["--nats-creds=absent"], "the credentials absent for NATS: No such file"),
        (&["--nats-creds", &rubbish], "rubbish for NATS: it does not hold a user's JWT"),
        (&["--nats-nkey", &rubbish], "rubbish for NATS: it holds no user's seed"),
        (&["--nats-tlsca", &rubbish], "rubbish for NATS: it holds none in PEM form"),
        (&["--nats-tlscert", &rubbish], "--nats-tlscert and --nats-tlskey work only together"),
        (&["--nats-password=hunter2"], "--nats-password needs --nats-user"),
        (&["--nats-token=hunter2", "--nats-user=ann"], "--nats-token and --nats-user are both set"),
        (&["--nats-url=nats://ann:hunter/2@127.0.0.1"], "cannot read the NATS URL"),
        (&["--nats-replicas=3"], "--nats-replicas=3: NATS is not a cluster"),
        (&["--metrics-addr", &taken], &format!("--metrics-addr: {taken}: Address already in use")),
        (&["--health-probe-addr", &taken], &format!("--health-probe-addr: {taken}: Address already in use")),
        (&["--otlp-endpoint=127.0.0.1:4318"], "--otlp-endpoint must be a URL"),
        (&["--otlp-endpoint=http://ann:hunter2@127.0.0.1"], "with no user or password"),
    ];

    for (flags, part) in &cases {
        assert_has(&refusal(&world, flags), part);
    }
    assert!(!world.log().contains("hunter"));
}

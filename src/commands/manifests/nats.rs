//! The users and the configuration of the bundled NATS server.

use std::fmt::Write;

use rondo_bus::{Names, Permissions, Stage};

use super::Install;

const COMPONENT: &str = "nats";
/// Where the init container leaves the certificate for the server.
pub const TLS_FOLDER: &str = "/etc/nats-tls";

/// The server's users. The operator, who is last, may do anything.
pub fn users(names: &Names) -> Vec<(&'static str, Option<Permissions>)> {
    let roles = Stage::ALL.map(|stage| (stage.as_str(), Some(names.permissions(stage))));
    let others = [
        ("publisher", Some(names.publisher_permissions())),
        ("monitor", Some(names.monitor_permissions())),
        ("operator", None),
    ];
    roles.into_iter().chain(others).collect()
}

/// The Secret that holds a user's credentials, as variables.
pub fn secret_name(install: &Install, user: &str) -> String {
    install.name(&format!("{COMPONENT}-{user}"))
}

/// The Secret with the server's certificate, its key and its CA.
pub fn tls_secret_name(install: &Install) -> String {
    secret_name(install, "tls")
}

/// The name of the server's Service.
pub fn host(install: &Install) -> String {
    format!("{}.{}.svc", install.name(COMPONENT), install.system_namespace)
}

/// The server's configuration. `password` gives what stands for a user's password in it.
pub fn configuration(names: &Names, password: impl Fn(&str) -> String) -> String {
    let mut text =
        String::from("port: 4222\nhttp_port: 8222\njetstream { store_dir: /data }\nauthorization {\n  users: [\n");
    for (user, permissions) in users(names) {
        let _ = writeln!(text, "    {{\n      user: {user}\n      password: {}", password(user));
        if let Some(Permissions { publish, subscribe }) = permissions {
            let list =
                |subjects: Vec<String>| String::from_iter(subjects.iter().map(|one| format!("          {one:?}\n")));
            let publish = list(publish);
            let subscribe = list(subscribe);
            let _ = writeln!(
                text,
                "      permissions {{\n        publish: [\n{publish}        ]\n        subscribe: [\n{subscribe}        ]\n      }}"
            );
        }
        text.push_str("    }\n");
    }
    text + "  ]\n}\n"
}

fn variable(user: &str) -> String {
    format!("{}_PASSWORD", user.to_uppercase())
}

/// What has the server take a user's password from its environment.
pub fn password_from_variable(user: &str) -> String {
    format!("${}", variable(user))
}

//! What `rondo manifests` prints. tests/cluster/install runs it in pods.

use std::process::{Command, Output};

use rondo_api::API_VERSION;
use rondo_bus::Stage;
use rondo_cluster::{Path, Verb};
use rondo_objects::json::text;

use crate::operations::server::Server;
use crate::support::*;
use crate::tenancy::grant;
use crate::typed;

fn rondo(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_rondo")).args(arguments).output().unwrap()
}

/// What `rondo manifests` prints with these flags, less the CRDs.
fn manifests(flags: &[&str]) -> String {
    let output = rondo(&[&["manifests", "--no-crds"], flags].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The user name of a role's ServiceAccount.
fn account(world: &World, role: &str) -> String {
    format!("system:serviceaccount:{}:{}", world.unique("system"), world.unique(role))
}

/// Applies the manifests for a world, and waits until the last role is in force.
pub fn install(world: &World, flags: &[&str]) {
    let place = ["--subject-prefix", &world.namespace, "--system-namespace", &world.unique("system")];
    for object in parse(&manifests(&[&place, flags].concat())) {
        world.write(Verb::Apply, world.path(&object).with("fieldValidation", "Strict"), "test", &object).unwrap();
    }
    wait("the roles", || may(world, "applier", "create", "secrets", &world.unique("system")));
}

/// Asks the API server whether a role has a right. `resource` may have a subresource after a slash.
fn may(world: &World, role: &str, verb: &str, resource: &str, namespace: &str) -> bool {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes = json!({"verb": verb, "resource": resource, "subresource": subresource, "namespace": namespace});
    let review = json!({"spec": {"user": account(world, role), "resourceAttributes": attributes}});
    let path = Path::collection("authorization.k8s.io/v1", "subjectaccessreviews", "");
    world.write(Verb::Create, path, "test", &review).unwrap()["status"]["allowed"] == true
}

/// A process that has only its role's rights.
fn spawn_as(world: &World, role: &str) -> Process {
    world.spawn(&["--roles", role, "--kubeconfig", kubeconfig_of(world, role).to_str().unwrap()])
}

/// Writes a kubeconfig with a token of a role's ServiceAccount, and returns its path.
pub fn kubeconfig_of(world: &World, role: &str) -> std::path::PathBuf {
    let mut kubeconfig = parse(&std::fs::read_to_string(&world.kubeconfig).unwrap()).remove(0);
    let account = object("v1", "ServiceAccount", &world.unique(role)).within(&world.unique("system"));
    let issued = world.write(Verb::Create, world.path(&account).subresource("token"), "test", &json!({})).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": issued["status"]["token"]});
    let file = world.folder.path().join(role);
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    file
}

#[test]
fn narrow_roles_suffice_for_a_whole_life() {
    let world = World::idle();
    install(
        &world,
        &[
            "--inputs=configmaps,secrets",
            "--outputs=configmaps,deployments.apps,namespaces",
            "--service-accounts=tenant",
        ],
    );
    let _processes = Stage::ALL.map(|stage| spawn_as(&world, stage.as_str()));

    let kept = kv("kept", "1");
    let dropped = deployment("dropped", "web:1");
    let own = namespace(&world.unique("own"));
    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    app.emit(&[&kept, &dropped, &own]).ready();

    world.edit(&kept, json!({"data": {"k": "tampered"}}));
    world.until(&kept, |live| live["data"] == kept["data"]);

    app.emit(&[&kept]).ready();
    world.until_gone(&dropped);
    world.until_gone(&own);

    app.template("{{ fail \"on purpose\" }}").fails("on purpose");
    app.emit(&[&kept]).ready();
    app.delete().gone();

    grant(&world, "tenant", &["configmaps"]);
    let tenant = world.app("tenant").input("config", json!({})).spec(json!({"serviceAccountName": "tenant"}));
    tenant.emit(&[&kv("tenants", "1")]).ready();

    let member = world.apply(&world.app("member").synthesizer.with(json!({"spec": {"template": resource_list(&[])}})));
    let variations = json!([{"synthesizer": {"name": member.name()}}]);
    let symphony =
        world.apply(&object(API_VERSION, "Symphony", "all").with(json!({"spec": {"variations": variations}})));
    world.until(&symphony, |live| live["status"]["ready"].is_string());
    world.delete(&symphony);
    world.until_gone(&symphony);
    assert_nothing_was_refused(&world);
}

/// Checks in the audit log that no request of a role got a 403, even one that Rondo would have got over.
fn assert_nothing_was_refused(world: &World) {
    let audit = std::fs::read_to_string(world.audit_log.as_ref().unwrap()).unwrap();
    let ours = format!("\"system:serviceaccount:{}:", world.unique("system"));
    let requests: Vec<Value> =
        audit.lines().filter(|line| line.contains(&ours)).filter_map(|line| serde_json::from_str(line).ok()).collect();
    let refused = requests.iter().filter(|request| request["responseStatus"]["code"] == 403);
    assert_eq!(Vec::from_iter(refused.map(|request| text(request, "/responseStatus/message"))), [""; 0]);
    assert!(requests.len() > 50);
}

#[test]
fn narrow_roles_suffice_for_an_api_in_their_groups_and_say_so_of_another() {
    let plane = typed::plane();
    let world = World::on_own_plane(&plane);
    install(&world, &["--inputs=configmaps", "--outputs=configmaps", "--api-groups=platform.example.com"]);
    let _processes = Stage::ALL.map(|stage| spawn_as(&world, stage.as_str()));

    let definer = typed::offer(&world, json!({"rollout": {}}));
    let shop = typed::ready(&world, "shop", json!({}));
    typed::offer(&world, json!({"rollout": {}, "api": {"schema": {"replicas": "integer | default=2"}}}));
    world.until(&shop, |live| live["spec"]["replicas"] == 2);

    world.delete(&definer);
    world.delete(&shop);
    world.until_gone(&definer);
    assert!(!world.exists(&kv("shop", "")));
    assert_nothing_was_refused(&world);

    let foreign = world.apply(&typed::synthesizer(json!({"api": {"group": "other.example.com"}})));
    typed::api_is(&world, &foreign, "no rights in the group other.example.com");
    world.delete(&foreign);
    world.until_gone(&foreign);
}

#[test]
fn each_role_lacks_the_rights_of_the_others() {
    let world = World::idle();
    install(&world, &[]);
    let system = world.unique("system");
    let functions = world.unique("functions");

    for (verb, resource, namespace, roles) in [
        ("delete", "configmaps", "default", &["applier"][..]),
        ("get", "secrets", "default", &["watcher", "synthesizer", "applier"]),
        ("watch", "secrets", "default", &["watcher"]),
        ("impersonate", "serviceaccounts", "default", &["synthesizer", "applier"]),
        ("create", "pods", &functions, &["synthesizer", "applier"]),
        ("create", "pods", &system, &["applier"]),
        ("create", "pods/exec", &system, &["applier"]),
    ] {
        let all = Stage::ALL.map(Stage::as_str);
        let allowed = Vec::from_iter(all.into_iter().filter(|role| may(&world, role, verb, resource, namespace)));
        assert_eq!(allowed, roles, "{verb} {resource} in {namespace}");
    }
}

#[test]
fn an_upgrade_that_forgets_a_flag_leaves_the_rights_narrow() {
    let world = World::idle();
    let narrow = ["--inputs=configmaps", "--outputs=configmaps"];
    install(&world, &narrow);
    // Applies every object as kubectl would, going on after a refusal, and returns the refusals.
    let upgrade = |flags: &[&str], dry_run: bool| {
        let place = ["--subject-prefix", &world.namespace, "--system-namespace", &world.unique("system")];
        let apply = |object: &Value| {
            let path = if dry_run { world.path(object).with("dryRun", "All") } else { world.path(object) };
            world.write(Verb::Apply, path, "test", object).err()
        };
        Vec::from_iter(
            parse(&manifests(&[&place, flags].concat())).iter().filter_map(apply).map(|error| error.to_string()),
        )
    };
    wait("the policy", || !upgrade(&[], true).is_empty());

    for flags in [&[][..], &narrow[1..]] {
        let refusals = upgrade(flags, false);
        assert_eq!(refusals.len(), 3, "{refusals:?}");
        assert_has(
            &refusals[0],
            "Rondo was installed with --inputs=configmaps --outputs=configmaps, and keeps those rights",
        );
    }
    assert!(!may(&world, "applier", "get", "secrets", "default"));

    assert_eq!(upgrade(&["--inputs=configmaps", "--outputs=*"], false), [""; 0]);
    wait("the wider rights", || may(&world, "applier", "get", "secrets", "default"));
    assert_eq!(upgrade(&["--inputs=configmaps"], false), [""; 0]);
}

#[test]
fn ones_own_nats_replaces_the_bundled_one_and_its_password_is_refused() {
    let printed = manifests(&["--nats-url=tls://a:4222,tls://b:4222"]);
    assert_has(&printed, "tls://a:4222,tls://b:4222");
    assert!(parse(&printed).iter().all(|object| object.name() != "rondo-nats"));

    let refusal = rondo(&["manifests", "--nats-url=nats://me:sesame@a:4222"]);
    let said = String::from_utf8_lossy(&refusal.stderr);
    assert!(!refusal.status.success() && said.contains("--nats-url") && !said.contains("sesame"), "{said}");
}

#[test]
fn the_annotated_settings_are_all_the_flags_of_run() {
    let help = String::from_utf8(rondo(&["run", "--help"]).stdout).unwrap();
    let flags = help.lines().filter_map(|line| line.trim_start().strip_prefix("--")?.split([' ', '[']).next());
    let keys =
        include_str!("../../config/rondo.toml").lines().filter_map(|line| line.strip_prefix('#')?.split_once(" = "));
    let keys = std::collections::BTreeSet::from_iter(keys.map(|(key, _)| key).chain(["config"]));

    assert_eq!(keys, flags.collect());
}

#[test]
fn with_tls_the_bundled_nats_gets_a_lasting_certificate_that_the_stages_trust() {
    let world = World::idle();
    install(&world, &["--nats-tls"]);
    let system = world.unique("system");
    let folder = world.folder.path().to_str().unwrap();
    let own = |api_version, kind, name| world.live(&object(api_version, kind, &world.unique(name)).within(&system));
    // Runs the init container of NATS, and returns the certificate that it leaves.
    let set_up = || {
        let init = &own("apps/v1", "Deployment", "nats")["spec"]["template"]["spec"]["initContainers"][0];
        let mut command = Command::new(env!("CARGO_BIN_EXE_rondo"));
        command.args(init["args"].as_array().unwrap().iter().map(|word| text(word, ""))).args(["--tls-folder", folder]);
        assert!(command.env("KUBECONFIG", kubeconfig_of(&world, "nats")).status().unwrap().success());
        std::fs::read(format!("{folder}/tls.crt")).unwrap()
    };

    assert_eq!(set_up(), set_up());

    let configuration = own("v1", "ConfigMap", "nats")["data"]["nats.conf"].take();
    let server = Server::new(&text(&configuration, "").lines().last().unwrap().replace("/etc/nats-tls", folder));
    let pod = own("apps/v1", "Deployment", "applier")["spec"]["template"]["spec"].to_string();
    for part in ["tls://", "/etc/rondo/nats-ca/ca.crt", &world.unique("nats-tls")] {
        assert_has(&pod, part);
    }

    world.start(&[&format!("--nats-url=tls://{}", server.address()), &format!("--nats-tlsca={folder}/ca.crt")]);
    world.running(&[&kv("a", "1")]);
}

//! The pod runtime where no pod can start. tests/cluster/install has a real node.

use rondo_cluster::Verb;

use crate::support::*;

/// Starts Rondo with the pod runtime, and creates eight Compositions for each of two images.
fn create_apps_of_two_images<'a>(world: &'a World, start_timeout: &str) -> Vec<App<'a>> {
    world.until(&object("v1", "ServiceAccount", "default"), |_| true);
    let pods = ["--image-runtime=pod", "--executor-image=rondo:1", "--synthesizer-pod-namespace", &world.namespace];
    world.start(&[&pods[..], &["--synthesizer-pod-start-timeout", start_timeout]].concat());

    let mut apps = Vec::new();
    for name in ["one", "two"] {
        let app = world.app(name);
        world.apply(&app.synthesizer.clone().with(json!({"spec": {"image": "function:1"}})));
        apps.extend((0..8).map(|index| app.sibling(&format!("{name}-{index}"))));
    }
    for app in &apps {
        app.create();
    }
    apps
}

#[test]
fn pods_that_never_start_hold_up_no_template() {
    let world = World::idle();
    create_apps_of_two_images(&world, "1h");

    wait("a pod for each image", || world.list("v1", "Pod").len() == 2);
    world.barrier();
    assert_eq!(world.list("v1", "Pod").len(), 2);
}

#[test]
fn every_run_learns_why_the_pod_did_not_start() {
    let world = World::idle();
    for app in create_apps_of_two_images(&world, "7s").iter() {
        app.fails("did not start within 7s: it has no node");
    }
}

#[test]
fn a_cluster_that_assigns_user_ids_gets_a_pod_without_one() {
    const ADMISSION: &str = "admissionregistration.k8s.io/v1";
    let world = World::idle();
    let name = world.unique("ids");
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let own_namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": world.namespace}});
    world.apply(&object(ADMISSION, "ValidatingAdmissionPolicy", &name).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [pods], "namespaceSelector": own_namespace},
        "validations": [{"expression": "!has(object.spec.securityContext.runAsUser)", "message": "runAsUser: Invalid value"}],
    }})));
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    world.apply(&object(ADMISSION, "ValidatingAdmissionPolicyBinding", &name).with(binding));
    let spec = json!({"securityContext": {"runAsUser": 1}, "containers": [{"name": "a", "image": "a"}]});
    let probe = object("v1", "Pod", "probe").with(json!({"spec": spec}));
    let try_probe = || world.write(Verb::Apply, world.path(&probe).with("dryRun", "All"), "test", &probe);
    wait("the policy", || try_probe().is_err_and(|error| error.to_string().contains("runAsUser")));

    create_apps_of_two_images(&world, "1h");

    let pod = until("a pod", || world.list("v1", "Pod").pop());
    let expected = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    assert_eq!(pod["spec"]["securityContext"], expected);
}

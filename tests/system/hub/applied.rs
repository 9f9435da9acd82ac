//! What becomes of delivered objects in the managed cluster.

use rondo_api::keys;
use rondo_cluster::Verb;

use super::agent::Agent;
use super::{WORK, delivered, hub, is_ready, manifests};
use crate::charts::complete;
use crate::support::*;

/// Whether the message of the `Ready` condition has this part.
fn says(app: &App, part: &str) -> bool {
    app.readiness()["message"].as_str().is_some_and(|error| error.contains(part))
}

/// Writes the status that the Deployment controller gives a Deployment whose pods are all up to date and available.
fn roll_out(spoke: &Kube, deployment: &Value) {
    let live = spoke.live(deployment);
    let count = &live["spec"]["replicas"];
    let generation = &live["metadata"]["generation"];
    let conditions = json!([
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ]);
    let status = json!({
        "observedGeneration": generation,
        "replicas": count,
        "updatedReplicas": count,
        "readyReplicas": count,
        "availableReplicas": count,
        "conditions": conditions,
    });
    spoke.set_status(deployment, status);
}

/// The image of the Deployment `web` in the managed cluster, or null.
fn image(spoke: &Kube) -> Value {
    spoke.get(&deployment("web", "")).unwrap_or_default()["spec"]["template"]["spec"]["containers"][0]["image"].clone()
}

#[test]
fn a_claim_a_job_and_an_autoscaled_deployment_go_in_order_across_three_syntheses() {
    let world = hub();
    let app = delivered(&world).noted(keys::HEALTH, "auto");
    let mut agent = Agent::new(&world);
    let data = claim("data", "1Gi").group(1);
    let mut last_job = None;

    for version in ["1", "2", "3"] {
        // The third has the second's Job, which must survive being applied again.
        let migration = job(&format!("migrate-{}", version.min("2")), "tool").group(2);
        let web = deployment("web", version).with(json!({"spec": {"replicas": 2}})).group(3);
        let announce = kv("version", version).group(4);
        let before = image(&agent.spoke);

        app.emit(&[&announce, &web, &migration, &data]);
        if version == "1" {
            agent.until("the claim", |_| says(&app, "it is not bound"));
            assert!(!agent.spoke.exists(&migration));
            agent.spoke.edit(&data, json!({"spec": {"volumeName": "disk"}}));
            agent.spoke.set_status(&data, json!({"phase": "Bound"}));
        }

        if version != "3" {
            agent.until("the Job", |_| says(&app, "it is not complete"));
            assert!(image(&agent.spoke) == before);
            assert!(last_job.iter().all(|old| agent.spoke.exists(old)));
            complete(&agent.spoke, &migration);
        }

        agent.until("the Deployment", |spoke| {
            image(spoke) == version && (says(&app, "replicas") || says(&app, "generation"))
        });
        assert!(agent.spoke.get(&announce).is_none_or(|old| old["data"]["k"] != version));
        roll_out(&agent.spoke, &web);
        agent.until("readiness", |_| is_ready(&app));
        if let Some(old) = last_job.replace(migration.clone()) {
            assert_eq!(
                agent.spoke.exists(&old),
                old == migration,
                "an earlier Job is pruned unless it is still wanted"
            );
        }

        if version == "1" {
            let scale = agent.spoke.path(&web).subresource("scale");
            let seven = json!({"spec": {"replicas": 7}});
            agent.spoke.write(Verb::Merge, scale.clone(), "autoscaler", &seven).unwrap();
            // The stand-in applies in every round, and so resets the count once before Rondo has heard.
            agent.round();
            let has_count = |work: &Value| manifests(work).iter().any(|manifest| manifest["spec"]["replicas"] == 2);
            wait("the count to be left out", || !world.list(WORK, "ManifestWork").iter().any(has_count));
            agent.spoke.write(Verb::Merge, scale, "autoscaler", &seven).unwrap();
        }
        agent.round();
        assert_eq!(agent.spoke.live(&web)["spec"]["replicas"], 7);
    }

    assert_eq!(agent.spoke.live(&data)["spec"]["volumeName"], "disk");

    agent.spoke.set_status(&deployment("web", ""), json!({"availableReplicas": 0, "readyReplicas": 0}));
    agent.until("the outage", |_| says(&app, "0 of 7 pods are available"));
}

#[test]
fn an_autoscaler_in_the_output_has_the_count_from_the_start() {
    let world = hub();
    let app = delivered(&world);
    let mut agent = Agent::new(&world);
    let web = deployment("web", "1").with(json!({"spec": {"replicas": 2}}));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web");
    app.emit(&[&web, &autoscaler.with(json!({"spec": {"maxReplicas": 9, "scaleTargetRef": target}}))]);
    agent.until("readiness", |_| is_ready(&app));

    let scale = agent.spoke.path(&web).subresource("scale");
    agent.spoke.write(Verb::Merge, scale, "autoscaler", &json!({"spec": {"replicas": 7}})).unwrap();
    agent.round();

    assert_eq!(agent.spoke.live(&web)["spec"]["replicas"], 7);
}

#[test]
fn checks_judge_the_new_version_and_a_refusal_stalls() {
    let world = hub();
    let app = delivered(&world);
    let mut agent = Agent::new(&world);
    let gate = |value| kv("gate", value).note(keys::READINESS, "self.data.k == composition.metadata.name // so it is");
    app.emit(&[&gate("app"), &kv("later", "1").group(1)]);
    agent.until("readiness", |_| is_ready(&app));

    app.emit(&[&gate("other"), &kv("later", "2").group(1)]);
    agent.until("the check", |_| says(&app, "the check eno.azure.io/readiness is false"));
    assert_eq!(agent.spoke.live(&kv("later", ""))["data"]["k"], "1");

    // Only the check changes, and not the object.
    let unchanged = |check| kv("gate", "app").note(keys::READINESS, check);
    app.emit(&[&unchanged("true"), &kv("later", "3").group(1)]);
    agent.until("readiness", |_| is_ready(&app));
    app.emit(&[&unchanged("false"), &kv("later", "4").group(1)]);
    agent.until("the new check", |_| says(&app, "is false"));
    assert_eq!(agent.spoke.live(&kv("later", ""))["data"]["k"], "3");

    app.emit(&[&invalid("bad")]);
    agent.until("the refusal", |_| says(&app, "is invalid"));
    app.stalls("is invalid");
}

#[test]
fn referred_and_create_only_objects_are_not_written_and_an_expired_job_stays_gone() {
    let world = hub();
    let app = delivered(&world);
    let mut agent = Agent::new(&world);
    let referred = |name| kv(name, "ours").note(keys::LIFECYCLE, "referred");
    let seed = |value| kv("seed", value).note(keys::DISABLE_UPDATES, "true");
    let once = job("once", "tool").with(json!({"spec": {"ttlSecondsAfterFinished": 1}}));

    app.emit(&[&referred("theirs"), &kv("given", "1"), &seed("1"), &once]);
    agent.until("the wait", |_| says(&app, "theirs: it is not Available"));
    agent.spoke.apply(&kv("theirs", "theirs"));
    agent.until("readiness", |_| is_ready(&app));

    agent.spoke.delete(&once);
    app.emit(&[&referred("theirs"), &referred("given"), &seed("2"), &once.clone().note(keys::READINESS, "true")]);
    agent.until("readiness", |_| is_ready(&app));
    let values = || ["theirs", "given", "seed"].map(|name| value_in_spoke(&world, name));
    assert!(values() == [json!("theirs"), json!("1"), json!("1")]);
    assert!(!agent.spoke.exists(&once));

    app.delete();
    agent.until("the deletion", |_| !world.exists(&app.composition));
    agent.round();
    assert_eq!(values(), [json!("theirs"), json!("1"), Value::Null]);
}

fn value_in_spoke(world: &World, name: &str) -> Value {
    Kube::new(remote_plane(), &world.namespace).get(&kv(name, "")).unwrap_or_default()["data"]["k"].clone()
}

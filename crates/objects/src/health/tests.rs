use std::mem::discriminant;

use serde_json::json;

use super::*;

/// Checks a ready object, then that each merge patch gives its reason ("" for still ready, a leading `!` for failed).
fn assert_reasons(api_version: &str, kind: &str, mut ready: Value, cases: &[(Value, &str)]) {
    json_patch::merge(&mut ready, &json!({"apiVersion": api_version, "kind": kind}));
    assert_eq!(evaluate(&ready), Verdict::Ready(None));
    for (patch, reason) in cases {
        let mut object = ready.clone();
        json_patch::merge(&mut object, patch);
        let expected = if reason.is_empty() {
            Verdict::Ready(None)
        } else if let Some(why) = reason.strip_prefix('!') {
            Verdict::Failed(why.into())
        } else {
            Verdict::Waiting(reason.to_string())
        };
        assert_eq!(evaluate(&object), expected, "{patch}");
        let through_hub = feedback::view(&object, &feedback::report(&object)).unwrap();
        assert_eq!(discriminant(&evaluate(&through_hub)), discriminant(&expected), "{patch} through a hub");
    }
}

fn status(field: &str, value: impl Into<Value>) -> Value {
    json!({"status": {field: value.into()}})
}

fn says(kind: &str, holds: &str, reason: &str) -> Value {
    status("conditions", json!([{"type": kind, "status": holds, "reason": reason}]))
}

#[test]
fn any_kind() {
    let cases = [
        (json!({"metadata": {"deletionTimestamp": "2024-01-01T00:00:00Z"}}), "it is being deleted"),
        (status("observedGeneration", 1), "its controller has seen generation 1, not 2"),
        (status("observedGeneration", 2), ""),
        (says("Stalled", "True", "Quota"), "!it is stalled: Quota"),
        (says("Reconciling", "True", ""), "it is still reconciling"),
        (says("Ready", "False", "Dns"), "it is not ready: Dns"),
        (says("Ready", "Unknown", ""), "its readiness is unknown"),
        (says("Ready", "True", ""), ""),
        (json!({"status": "odd"}), ""),
    ];
    assert_reasons("example.com/v1", "Job", json!({"metadata": {"generation": 2}}), &cases);
}

#[test]
fn deployments() {
    let ready = json!({"spec": {"replicas": 2, "progressDeadlineSeconds": 600}, "status": {
        "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "readyReplicas": 2,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    }});
    let late = "ProgressDeadlineExceeded";
    let cases = [
        (json!({"status": null}), "0 of 2 replicas exist"),
        (status("updatedReplicas", 1), "1 of 2 replicas are updated"),
        (json!({"status": {"replicas": 3, "updatedReplicas": 3}}), "it is scaling down from 3 replicas to 2"),
        (
            json!({"status": {"replicas": 3, "unavailableReplicas": 1}}),
            "a new pod is not ready, and it still has 1 of its old pods",
        ),
        (status("availableReplicas", 0), "0 of 2 replicas are available"),
        (says("Available", "True", ""), "its rollout has not finished"),
        (says("Progressing", "True", "NewReplicaSetAvailable"), "it is not available"),
        (says("Progressing", "False", late), &format!("!its rollout has failed: {late}")),
    ];
    assert_reasons("apps/v1", "Deployment", ready, &cases);
}

#[test]
fn a_failure_of_an_earlier_generation_does_not_count() {
    let mut late = says("Progressing", "False", "ProgressDeadlineExceeded");
    let edited = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"generation": 2},
        "status": {"observedGeneration": 1},
    });
    json_patch::merge(&mut late, &edited);
    assert_eq!(evaluate(&late), Verdict::Waiting("its controller has seen generation 1, not 2".into()));
}

#[test]
fn other_workloads() {
    let ready = json!({"spec": {"replicas": 3}, "status": {
        "replicas": 3, "readyReplicas": 3, "currentReplicas": 3, "updatedReplicas": 1,
        "fullyLabeledReplicas": 3, "availableReplicas": 3,
    }});
    let partition = |at| json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": at}}}});
    let cases = [
        (status("readyReplicas", 2), "2 of 3 replicas are ready"),
        (status("updateRevision", "b"), "its rollout has not finished"),
        (partition(1), "1 of 2 replicas are updated"),
        (partition(2), ""),
        (json!({"spec": {"updateStrategy": {"type": "OnDelete"}}, "status": null}), ""),
    ];
    assert_reasons("apps/v1", "StatefulSet", ready.clone(), &cases);
    let cases = [
        (status("availableReplicas", 1), "1 of 3 replicas are available"),
        (says("ReplicaFailure", "True", "Quota"), "it cannot manage its pods: Quota"),
    ];
    assert_reasons("apps/v1", "ReplicaSet", ready, &cases);

    let ready = json!({"status": {
        "observedGeneration": 1, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
        "updatedNumberScheduled": 2, "numberAvailable": 2, "numberReady": 2,
    }});
    let cases = [
        (status("observedGeneration", Value::Null), "its controller has not seen it yet"),
        (status("updatedNumberScheduled", 1), "1 of 2 pods are updated"),
        (json!({"spec": {"updateStrategy": {"type": "OnDelete"}}, "status": {"updatedNumberScheduled": 0}}), ""),
    ];
    assert_reasons("apps/v1", "DaemonSet", ready, &cases);
}

#[test]
fn pods_and_jobs() {
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    let pulling = json!([{"name": "app", "state": {"waiting": {"reason": "ErrImagePull"}}}]);
    let cases = [
        (says("Ready", "False", ""), "it is running but not ready"),
        (says("PodScheduled", "False", "Unschedulable"), "it is not scheduled: Unschedulable"),
        (status("phase", "Pending"), "it is not running yet"),
        (status("phase", "Succeeded"), ""),
        (json!({"status": {"phase": "Failed", "reason": "Evicted"}}), "!it has failed: Evicted"),
        (
            json!({"status": {"conditions": [], "containerStatuses": pulling}}),
            "its container app is waiting: ErrImagePull",
        ),
    ];
    assert_reasons("v1", "Pod", ready, &cases);
    let cases = [
        (says("Failed", "True", "DeadlineExceeded"), "!it has failed: DeadlineExceeded"),
        (
            json!({"status": {"conditions": null, "active": 1, "failed": 2}}),
            "it is not complete: 1 active, 0 succeeded, 2 failed",
        ),
    ];
    assert_reasons("batch/v1", "Job", says("Complete", "True", ""), &cases);
}

#[test]
fn a_pod_in_a_crash_loop_has_failed() {
    let crashing = json!([{"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Running", "containerStatuses": crashing}});
    assert_eq!(evaluate(&pod), Verdict::Failed("its container app is in CrashLoopBackOff".into()));
}

#[test]
fn only_a_column_of_the_ready_condition_promises_one() {
    for (path, promises) in [
        (".status.conditions[?(@.type=='Ready')].status", true),
        (r#".status.conditions[?(@.type == "Ready")].status"#, true),
        (".status.conditions[?(@.type=='ReadyToUse')].status", false),
        (".status.readyReplicas", false),
    ] {
        let crd = json!({"spec": {"versions": [{"additionalPrinterColumns": [{"name": "Ready", "jsonPath": path}]}]}});
        assert_eq!(shows_ready_condition(&crd), promises, "{path}");
    }
}

#[test]
fn claims_services_and_budgets() {
    let cases = [(status("phase", "Pending"), "it is not bound"), (status("phase", "Lost"), "!it has lost its volume")];
    assert_reasons("v1", "PersistentVolumeClaim", status("phase", "Bound"), &cases);
    let cases = [
        (json!({"spec": {"type": "LoadBalancer"}}), "it has no cluster IP"),
        (json!({"spec": {"type": "LoadBalancer", "clusterIP": "10.96.0.7"}}), ""),
    ];
    assert_reasons("v1", "Service", json!({}), &cases);
    assert_reasons("policy/v1", "PodDisruptionBudget", status("disruptionsAllowed", 0), &[]);
}

#[test]
fn definitions() {
    let cases = [
        (json!({"status": null}), "it is not established"),
        (says("NamesAccepted", "False", "KindConflict"), "!its names are not accepted: KindConflict"),
    ];
    let ready = says("Established", "True", "");
    assert_reasons("apiextensions.k8s.io/v1", "CustomResourceDefinition", ready, &cases);

    let time = "2024-01-01T00:00:00Z";
    let held = json!([{"type": "Established", "status": "True", "lastTransitionTime": time}]);
    assert_eq!(established(&status("conditions", held)), Verdict::Ready(time.parse().ok()));
}

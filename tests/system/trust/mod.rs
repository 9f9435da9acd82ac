//! The table "Who is trusted with what" of the manual. Rondo is installed with its real roles and NATS users, and each
//! row is checked by somebody who has that right alone.

mod authors;
mod others;

use rondo_bus::Stage;
use rondo_cluster::{Cluster, Error, Right, Verb};
use rondo_devcluster::ControlPlane;

use crate::operations::permissions;
use crate::operations::server::Server;
use crate::support::*;
use crate::{install, typed};

const RBAC: &str = "rbac.authorization.k8s.io";
const PASSWORD: &str = "only for the other team";

/// The first cell of a row, and its check.
type Row = (&'static str, fn(&Installation));

/// The checks run in this order on one installation, and later ones use Compositions that earlier ones have made.
const ROWS: [Row; 13] = [
    ("Writes an instance", authors::of_an_instance),
    ("Writes a Composition or Symphony", authors::without_use),
    ("Also may `use` a Synthesizer", authors::with_use),
    ("Also may `use` a kubeconfig", authors::with_a_kubeconfig),
    ("Also may `escalate` Synthesizers", authors::with_escalate),
    ("Writes a Synthesizer", authors::of_a_synthesizer),
    ("May publish requests to NATS", others::publisher),
    ("Has full access to NATS", others::operator_of_nats),
    ("Reads slices", others::reader_of_slices),
    ("Writes slices or a status", others::writer_of_slices),
    ("Also reads the sealing key", others::reader_of_the_key),
    ("Runs a target cluster", others::owner_of_a_target),
    ("May change an applied object", others::editor_of_an_object),
];

#[test]
fn each_row_holds_for_somebody_with_only_that_right() {
    let page = include_str!("../../../docs/security.md");
    let table = page.split("## Who is trusted with what").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table.lines().filter_map(|line| line.strip_prefix("| ")?.split(" |").next()).skip(1);
    assert_eq!(Vec::from_iter(rows), ROWS.map(|(whoever, _)| whoever));

    let plane = typed::plane();
    let world = World::on_own_plane(&plane);
    let nats = permissions::server(&world.namespace);
    install::install(&world, &[]);
    let _stages = Stage::ALL.map(Stage::as_str).map(|role| {
        let kubeconfig = install::kubeconfig_of(&world, role);
        let login = [&nats.flag(), "--nats-password=secret", "--nats-user", role];
        world.spawn(&[&login[..], &["--roles", role, "--kubeconfig", kubeconfig.to_str().unwrap()]].concat())
    });
    let other = Kube::new(&plane, "other");
    other.apply(&secret("db", json!({"password": PASSWORD})));
    let installation = Installation { plane: &plane, world: &world, other, nats };

    for (whoever, check) in ROWS {
        eprintln!("whoever: {whoever}");
        check(&installation);
    }
}

struct Installation<'a> {
    plane: &'a ControlPlane,
    /// An administrator, in the namespace of the users.
    world: &'a World,
    /// An administrator in another team's namespace, which has the Secret `db`.
    other: Kube,
    nats: Server,
}

impl Installation<'_> {
    /// Somebody with no rights yet.
    fn user(&self, name: &str) -> User<'_> {
        let cluster = self.world.cluster.impersonating(&self.world.namespace, name);
        User { world: self.world, name: name.into(), cluster }
    }
}

/// A ServiceAccount of the world's namespace, which the test impersonates.
struct User<'a> {
    world: &'a World,
    name: String,
    cluster: Cluster,
}

impl User<'_> {
    /// Gives verbs on a resource, in a namespace or, with an empty one, everywhere. An empty `name` means all objects.
    fn may(self, verbs: &str, (group, resource, name): (&str, &str, &str), namespace: &str) -> Self {
        let role = format!("{}-{}", self.name, uuid::Uuid::new_v4());
        let names = Vec::from_iter(name.split_whitespace());
        let verbs = Vec::from_iter(verbs.split(' '));
        let rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs, "resourceNames": names});
        self.world.apply(&object(&format!("{RBAC}/v1"), "ClusterRole", &role).with(json!({"rules": [rule]})));
        self.bind(&role, (verbs[0], group, resource, name), namespace)
    }

    /// Binds a ClusterRole, and waits until that gives a verb on a group, resource and name.
    fn bind(self, role: &str, (verb, group, resource, name): (&str, &str, &str, &str), namespace: &str) -> Self {
        let kind = if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" };
        let binding = object(&format!("{RBAC}/v1"), kind, &format!("{}-{role}", self.name)).with(json!({
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": self.world.namespace}],
        }));
        self.world.apply(&if namespace.is_empty() { binding } else { binding.within(namespace) });
        let [verb, group, resource, name, namespace] = [verb, group, resource, name, namespace].map(String::from);
        let right = Right { verb, group, resource, name, namespace };
        wait("the binding", || block_on(self.cluster.allows(None, &right)).unwrap());
        self
    }

    fn apply(&self, object: &Value) -> Result<Value, Error> {
        block_on(self.cluster.write(Verb::Apply, &self.world.path(object).with("fieldManager", &self.name), object))
    }

    fn edit(&self, object: &Value, patch: Value) -> Result<Value, Error> {
        block_on(self.cluster.write(Verb::Merge, &self.world.path(object), &patch))
    }

    fn get(&self, object: &Value) -> Result<Value, Error> {
        block_on(self.cluster.get(&self.world.path(object))).map(Option::unwrap)
    }
}

/// Checks that a write was forbidden, with this part in the message.
#[track_caller]
fn assert_refused(written: Result<Value, Error>, part: &str) {
    let error = written.unwrap_err();
    assert_has(&error.to_string(), part);
    assert_eq!(error.code(), 403);
}

//! Single reconciles that the test runs itself: dry runs, and ones that have fallen behind.

use std::sync::LazyLock;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_api::messages::{Hints, ObjectRef};
use rondo_api::{Composition, ResourceSlice, keys};
use rondo_cluster::Error;
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::Intervals;
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_reconcile::execute::Record;
use rondo_reconcile::plan::{Change, Goal, Report, Settings, Task};
use rondo_slices::entry::Entry;
use rondo_slices::history::History;
use rondo_slices::keys::Keys;
use rondo_slices::{slicing, stored, synthesized};
use rondo_store::records::Presence;

use crate::support::*;

/// These reconciles are for a synthesis that was never committed, so the test says whether it is current.
struct Uncommitted<F>(F);

impl<F: AsyncFn(Duration) -> bool> Record for Uncommitted<F> {
    fn is_current(&self, age: Duration) -> LocalBoxFuture<'_, Result<bool, Error>> {
        (self.0)(age).map(Ok).boxed_local()
    }

    fn history(&self) -> LocalBoxFuture<'_, Result<&History, Error>> {
        static NONE: LazyLock<History> = LazyLock::new(History::default);
        async { Ok(&*NONE) }.boxed_local()
    }

    fn unmarked_users<'a>(&'a self, _: &'a ObjectRef) -> LocalBoxFuture<'a, Result<Vec<(Key, Presence)>, Error>> {
        async { Ok(Vec::new()) }.boxed_local()
    }

    fn presence<'a>(&'a self, _: &'a Key) -> LocalBoxFuture<'a, Result<Presence, Error>> {
        async { Ok(Presence::Alive) }.boxed_local()
    }
}

/// The change set of one reconcile towards a new output.
fn changes(world: &World, app: &App, output: &[&Value], dry_run: bool, record: &dyn Record) -> Vec<Change> {
    let composition: Composition = serde_json::from_value(app.get()).unwrap();
    let current: Vec<ResourceSlice> = serde_json::from_value(app.slices().into()).unwrap();
    let keys = Keys::new(&[1; 32], []).unwrap();
    let contents = synthesized::to_contents(
        output.iter().map(|object| (*object).clone()).collect(),
        synthesized::SecretInputs::None,
        &Default::default(),
    );
    let sliced = slicing::slice(&composition, "next", contents, &current, &keys, slicing::Layout::Compact).unwrap();
    let entries = stored::read(&sliced.created, &keys, &identity::job(&composition, "next"))
        .objects
        .into_iter()
        .map(Into::into)
        .collect();
    let mut report = reconcile(world, &composition, entries, &Hints::default(), dry_run, record);
    report.changes.sort_by_key(|change| change.object.name.clone());
    report.changes.into_iter().map(|change| Change { view: None, ..change }).collect()
}

fn reconcile(
    world: &World,
    composition: &Composition,
    entries: Vec<Entry>,
    hints: &Hints,
    dry_run: bool,
    record: &dyn Record,
) -> Report {
    let intervals = Intervals { default: Duration::ZERO, minimum: Duration::ZERO };
    let task = Task {
        settings: &Settings {
            drift: Default::default(),
            fail_open: false,
            disable_ssa: false,
            no_cluster_scoped: false,
            intervals,
            migration: Default::default(),
            part: None,
        },
        owner: &Owner::of(composition, "", "eno"),
        composition: &meta::cel_view(composition),
        context: "",
        synthesis: "next",
        hash_key: [0; 32],
        hints,
        managed_cluster: None,
        goal: Goal::Apply(Default::default()),
        approvals: &Default::default(),
        dry_run,
        promised: &[],
        clock: &jiff::Timestamp::now,
    };
    let report = block_on(rondo_reconcile::execute::run(&world.cluster, record, task, entries));
    assert!(report.faults.iter().all(Option::is_none), "{:?}", report.faults);
    report
}

#[test]
fn a_plan_writes_nothing_and_equals_the_real_change_set() {
    let world = World::new();
    let recreated = |image| job("recreated", image).note(keys::ON_IMMUTABLE, "recreate");
    let same = kv("unchanged", "1");
    let protected = kv("released", "1").note(keys::PRUNE, "false");
    let shared = |data| map("updated-shared", data);
    let old = [
        &same,
        &kv("updated", "1"),
        &recreated("one"),
        &kv("deleted", "1"),
        &protected,
        &shared(json!({"dropped": "1"})),
    ];
    world.apply_as("helm", &shared(json!({"dropped": "1"})));
    let app = world.running(&old);
    world.apply(&kv("adopted", "theirs"));
    world.stop();

    let space = namespace(&world.unique("new"));
    let inside = kv("created", "1").within(space.name());
    let new = [
        &same,
        &kv("updated", "2"),
        &recreated("two"),
        &kv("adopted", "ours"),
        &space,
        &inside,
        &shared(json!({"new": "1"})),
    ];
    let snapshot = || (old.map(|object| world.get(object)), new.map(|object| world.get(object)));
    let before = snapshot();
    let current = Uncommitted(async |_| true);
    let plan = changes(&world, &app, &new, true, &current);
    assert_eq!(snapshot(), before);

    let lines: Vec<_> = plan
        .iter()
        .map(|change| format!("{} {} {}", change.object.name, change.action.as_str(), change.fields.join(" ")))
        .collect();
    let created_space = format!("{} created", space.name());
    let expected = [
        "adopted adopted data.k",
        "created created",
        "deleted deleted",
        "recreated recreated",
        "released released",
        &created_space,
        "unchanged unchanged",
        "updated updated data.k",
        "updated-shared updated data.dropped data.new",
    ];
    assert_eq!(lines.iter().map(|line| line.trim()).collect::<Vec<_>>(), expected);
    assert_eq!(changes(&world, &app, &new, false, &current), plan);
}

#[test]
fn a_stale_reconcile_deletes_nothing_even_if_it_stalls_after_its_last_check() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    world.stop();
    // Only a check made after the read finds that the synthesis has been replaced.
    assert_eq!(changes(&world, &app, &[], false, &Uncommitted(async |age: Duration| !age.is_zero())), []);

    // The check passes, and before the delete arrives a newer synthesis revives the object.
    let path = world.path(&a);
    let checks = std::cell::Cell::new(0);
    let overtaken = async |_| {
        let revival = json!({"data": {"revived": "yes"}});
        world.cluster.write::<Value>(rondo_cluster::Verb::Merge, &path, &revival).await.unwrap();
        checks.replace(checks.get() + 1) == 0
    };
    assert_eq!(changes(&world, &app, &[], false, &Uncommitted(overtaken)), []);
    assert!(checks.get() == 2 && world.exists(&a));
}

#[test]
fn a_group_that_is_held_back_answers_a_hint_about_all_objects() {
    let world = World::new();
    let gate = kv("gate", "1").gated();
    let late = kv("late", "1").group(1);
    let disabled = kv("disabled", "1").group(1).note(keys::DISABLE_RECONCILIATION, "true");
    let app = world.running(&[&kv("gate", "1"), &late, &disabled]);
    app.emit(&[&gate, &late, &disabled]).is("Reconciling", "gate");
    world.stop();
    let composition: Composition = serde_json::from_value(app.get()).unwrap();
    let slices: Vec<ResourceSlice> = serde_json::from_value(app.slices().into()).unwrap();
    let stored = stored::read(&slices, &Keys::new(&[1; 32], []).unwrap(), &identity::job(&composition, "")).objects;
    let current = Uncommitted(async |_| true);
    let run = |entries, all| {
        reconcile(&world, &composition, entries, &Hints { all, ..Default::default() }, false, &current).entries
    };

    // Everything is done, and then the gate is judged afresh, as it is when a new synthesis keeps their slice.
    world.edit(&gate, json!({"data": {"ready": "yes"}}));
    let mut entries = run(stored.into_iter().map(Entry::from).collect(), true);
    world.edit(&gate, json!({"data": {"ready": null}}));
    entries[0].stored.state.synthesis.clear();

    world.edit(&late, json!({"data": {"k": "drifted"}}));
    let mut entries = run(entries, true);
    assert_eq!(world.live(&late)["data"]["k"], "1");
    world.edit(&gate, json!({"data": {"ready": "yes"}}));
    entries[0].stored.state.synthesis.clear();
    assert!(run(entries, false).iter().all(|entry| entry.stored.state.reconciled));
}

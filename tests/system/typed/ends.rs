//! Deleting the instance, its Composition, the Synthesizer, the CRD and the namespace.

use super::*;

/// What a user can delete.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Instance,
    Composition,
    Synthesizer,
    Crd,
}

/// Two parts to delete, and the objects to do that with. Each case has a kind of its own, so that all can run at once.
struct Case {
    order: [Part; 2],
    synthesizer: Value,
    instance: Value,
    composition: Value,
    crd: Value,
    object: Value,
}

/// Whether Rondo runs while the parts are deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Round {
    Up,
    Down,
}

impl Case {
    fn new(order: [Part; 2], round: Round) -> Self {
        let kind = format!("{:?}{:?}{round:?}", order[0], order[1]);
        let name = kind.to_lowercase();
        let named = |object: Value, name: String| object.with(json!({"metadata": {"name": name}}));
        Self {
            order,
            synthesizer: named(synthesizer(json!({"api": {"kind": kind}})), name.clone()),
            instance: instance(&name, json!({})).with(json!({"kind": kind})),
            composition: named(composition(""), format!("{name}-{name}")),
            crd: named(crd(), format!("{name}s.{GROUP}")),
            object: kv(&name, ""),
        }
    }

    /// Deletes a part, unless an earlier deletion has taken it along. The instance's path is given, because its kind
    /// may be gone.
    fn delete(&self, kube: &Kube, path: &rondo_cluster::Path, part: Part) {
        let path = match part {
            Part::Instance => path.clone(),
            Part::Composition => kube.path(&self.composition),
            Part::Synthesizer => kube.path(&self.synthesizer),
            Part::Crd => kube.path(&self.crd),
        };
        let deleted = block_on(kube.cluster.delete(&path, rondo_cluster::OwnRecord::new(None)));
        assert!(deleted.as_ref().err().is_none_or(|error| error.code() == 404), "{deleted:?}");
    }
}

#[test]
#[ignore = "part of the long run"]
fn no_order_of_deletions_strands_anything_or_deletes_what_is_wanted() {
    use Part::*;
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let parts = [Instance, Composition, Synthesizer, Crd];
    let pairs = parts.into_iter().flat_map(|first| parts.map(|second| [first, second])).filter(|[a, b]| a != b);

    for round in [Round::Up, Round::Down] {
        let cases = Vec::from_iter(pairs.clone().map(|order| Case::new(order, round)));
        for case in &cases {
            world.apply(&case.synthesizer);
        }
        let paths = Vec::from_iter(cases.iter().map(|case| world.path(&world.apply(&case.instance))));
        for case in &cases {
            is(&world, &case.instance, "Ready", "");
        }
        let uids = Vec::from_iter(cases.iter().map(|case| world.live(&case.composition)["metadata"]["uid"].take()));

        if round == Round::Down {
            world.stop();
        }
        for (case, path) in cases.iter().zip(&paths) {
            for part in case.order {
                case.delete(&world, path, part);
            }
        }
        if round == Round::Down {
            world.start(&[]);
        }

        for ((case, path), uid) in cases.iter().zip(&paths).zip(uids) {
            let has = |part| case.order.contains(&part);
            eprintln!("{round:?}: {:?}", case.order);
            if has(Instance) || has(Crd) {
                wait("the instance to go", || !matches!(block_on(world.cluster.get::<Value>(path)), Ok(Some(_))));
                world.until_gone(&case.composition);
            } else {
                // It is still wanted, so it is served, and gets its Composition back.
                world.until(&case.composition, |live| live["metadata"]["uid"] != uid);
                world.until(&case.object, |_| true);
                api_is(&world, &case.synthesizer, "is served until its 1 instance");
                world.delete(&case.instance);
                world.until_gone(&case.object);
            }

            match case.order {
                [Crd, _] | [Synthesizer, Crd] => assert!(world.alive(&case.object)),
                // The first deletion may have been carried out before the second.
                [_, Crd] if round == Round::Up => {}
                [_, Crd] => assert!(world.alive(&case.object)),
                _ => world.until_gone(&case.object),
            }

            if has(Synthesizer) {
                world.until_gone(&case.synthesizer);
                world.until_gone(&case.crd);
            } else {
                world.until(&case.crd, |live| !live.terminating());
            }
        }
    }
}

#[test]
fn an_api_that_is_taken_out_is_served_until_its_namespace_has_gone() {
    let plane = plane();
    let mut world = World::on_own_plane(&plane);
    world.variables.push(("RONDO_COMPOSITION_NAMESPACE", "".into()));
    world.start(&[]);
    let mut definer = synthesizer(json!({}));
    offer(&world, json!({}));
    let [up, down] = ["up", "down"].map(|name| Kube::new(&plane, name));
    for team in [&up, &down] {
        ready(team, "shop", json!({}));
    }

    definer["spec"].as_object_mut().unwrap().remove("api");
    api_is(&world, &world.apply(&definer), "is served until its 2 instances are gone: down/shop");
    ready(&up, "shop", json!({"size": "large"}));
    assert_eq!(rendered(&up, "shop")["size"], "large");

    world.delete(&namespace("up"));
    world.until_gone(&namespace("up"));
    world.stop();
    world.delete(&namespace("down"));
    world.start(&[]);
    world.until_gone(&namespace("down"));
    world.until_gone(&crd());
    world.until(&definer, |live| live["metadata"].get("finalizers").is_none() && live["status"].get("api").is_none());
}

#[test]
fn uninstalling_rondo_keeps_the_instances_and_their_objects() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    offer(&world, json!({}));
    let shop = ready(&world, "shop", json!({}));

    for crd in &rondo_api::crds() {
        world.delete(crd);
    }
    for crd in &rondo_api::crds() {
        world.until_gone(crd);
    }
    world.until(&shop, |live| live["metadata"].get("finalizers").is_none());
    assert!(world.alive(&kv("shop", "")));
    assert!(world.alive(&crd()));

    world.stop();
    for crd in &rondo_api::crds() {
        world.define(crd);
    }
    world.start(&[]);
    offer(&world, json!({}));
    ready(&world, "shop", json!({"size": "large"}));
    assert_eq!(rendered(&world, "shop")["size"], "large");
}

//! The tutorial and the guides, followed to the letter.

mod reader;

use self::reader::{Reader, blocks, page};
use crate::support::*;

#[test]
fn tutorial() {
    Reader::new().follow(&page("tutorial"));
}

/// Makes a test of each guide. After a colon comes a page that sets up what the guide's reader is taken to have
/// already.
macro_rules! guides {
    ($($(#[$attribute:meta])* $name:ident $(: $given:expr)?,)*) => {
        $(#[test]
        $(#[$attribute])*
        fn $name() {
            let mut reader = Reader::new();
            let text = page(&format!("guides/{}", stringify!($name).replace('_', "-")));
            assert!(!text.contains("```sh"), "only console blocks are run");
            reader.follow("```console\n$ rondo dev\n…\nFollowing…\n```");
            $(reader.follow(&$given);)?
            reader.follow(&text);
        })*

        #[test]
        fn each_guide_has_a_test() {
            let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guides")).unwrap();
            let mut names = Vec::from_iter(files.map(|file| file.unwrap().file_name().to_str().unwrap().replace('-', "_")));
            names.sort();
            assert_eq!(names, [$(concat!(stringify!($name), ".md")),*]);
        }
    };
}

guides! {
    api,
    approve,
    #[ignore = "part of the long run"]
    backup: format!("```yaml\n{}```", blocks(&page("guides/password"))[0].1),
    #[ignore = "part of the long run"]
    clusters,
    #[ignore = "part of the long run"]
    from_argocd: crate::charts::as_argo_cd_leaves_a_cluster(),
    #[ignore = "part of the long run"]
    from_eno: concat!(
        "```console\n$ kubectl create namespace eno-system\n…\n",
        "$ kubectl -n eno-system create deployment eno-controller --image eno\n…\n",
        "$ kubectl apply -f '", env!("CARGO_MANIFEST_DIR"), "/examples/hello.yaml'\n…\n```",
    ),
    #[ignore = "part of the long run"]
    from_helm,
    #[ignore = "part of the long run"]
    gitops,
    #[ignore = "part of the long run"]
    migration,
    offboard,
    password,
    rollout,
}

#[test]
fn the_concepts_example_renders() {
    let plan = kv("acme-plan", "").with(json!({"data": {"pods": "7"}}));
    let file = format!("# all.yaml\n{}---\n{plan}\n", blocks(&page("concepts"))[0].1);
    Reader::new().follow(&format!("```yaml\n{file}```\n```console\n$ rondo render -f all.yaml\n…pods: \"7\"\n```"));
}

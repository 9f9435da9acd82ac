//! Inputs and kubeconfigs that were made from files as people save them.

use crate::support::*;

/// A Secret's value for a file in UTF-16, with a byte order mark and CR LF.
fn saved_on_windows(text: &str) -> String {
    let text = format!("\u{feff}{text}").replace('\n', "\r\n");
    base64(Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)))
}

#[test]
fn a_kubeconfig_and_an_input_may_be_saved_as_on_windows() {
    let world = World::new();
    let remote = Kube::new(remote_plane(), &world.namespace);
    let kubeconfig = serde_saphyr::to_string(&parse(&std::fs::read_to_string(remote_plane().kubeconfig()).unwrap())[0]);
    let kubeconfig = format!("---\ncurrent-context: replaced below\n{}", kubeconfig.unwrap());
    let data =
        json!({"kubeconfig": saved_on_windows(&kubeconfig), "settings": saved_on_windows("# note\nmode: 0644\n")});
    world.apply(&object("v1", "Secret", "access").with(json!({"data": data})));

    let app = world.app("app").input("access", json!({"resource": {"kind": "Secret"}}));
    let app = app.spec(json!({"target": {"kubeconfigSecret": {"name": "access"}}}));
    app.template(&echo("(.Inputs.access.data.settings | b64dec | fromYaml).mode")).ready();

    assert_eq!(remote.live(&kv("app-out", ""))["data"]["k"], "420");
}

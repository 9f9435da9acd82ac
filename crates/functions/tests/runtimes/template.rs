//! What a template sees, and how much it may write.

use serde_json::json;

use crate::support::{render, text};

#[tokio::test]
async fn inputs_composition_and_env_are_in_scope() {
    let source = "{{ .Inputs.config.data.size }} {{ add1 .Inputs.config.replicas }} {{ $.Composition.metadata.name }} {{ .Env }}";
    assert_eq!(text(source).await.unwrap(), "large 4 shop map[REGION:north]");
}

#[tokio::test]
async fn twenty_thousand_objects() {
    let source = r#"{{ range until 20000 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-%05d" $.Composition.metadata.name . }}
data: {{- toYaml $.Inputs.config.data | nindent 2 }}
{{ end }}"#;
    let items = render(source).await.unwrap().items;
    assert_eq!((items.len(), &items[19_999]["metadata"]["name"]), (20_000, &json!("shop-19999")));
}

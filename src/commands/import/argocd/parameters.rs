//! The `parameters` of an Application, which Argo CD gives to Helm with `--set`.

use anyhow::{Result, bail};
use serde_json::{Value, json};

/// Helm refuses a higher index.
const MAX_INDEX: usize = 65_536;
/// Helm refuses a name that nests deeper.
const MAX_STEPS: usize = 30;

/// One step of a name such as `hosts[0].name`.
enum Step {
    Key(String),
    Index(usize),
}

/// Sets one value. Unless `is_string`, the text may also mean a boolean, null or an integer.
pub fn set(values: &mut Value, name: &str, text: &str, is_string: bool) -> Result<()> {
    let mut place = values;
    for step in steps(name)? {
        place = match step {
            Step::Key(key) => {
                if !place.is_object() {
                    *place = json!({});
                }
                &mut place[key]
            }
            Step::Index(index) => {
                let mut items = serde_json::from_value::<Vec<Value>>(place.take()).unwrap_or_default();
                items.resize(items.len().max(index + 1), Value::Null);
                *place = items.into();
                &mut place[index]
            }
        };
    }

    let typed = |text: String| if is_string { text.into() } else { typed(text) };
    *place = match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(list) => unescaped_parts(list, Some(',')).into_iter().map(typed).collect(),
        None => typed(unescaped_parts(text, None).concat()),
    };
    Ok(())
}

fn steps(name: &str) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for part in unescaped_parts(name, Some('.')) {
        let mut pieces = part.split('[');
        steps.push(Step::Key(pieces.next().unwrap_or_default().into()));
        for piece in pieces {
            match piece.strip_suffix(']').and_then(|index| index.parse().ok()) {
                Some(index) if index <= MAX_INDEX => steps.push(Step::Index(index)),
                _ => bail!("the parameter {name} has an invalid index"),
            }
        }
    }
    if steps.len() > MAX_STEPS {
        bail!("the parameter {name} nests deeper than the limit of {MAX_STEPS} levels");
    }
    Ok(steps)
}

/// Splits a text at each `separator`. A backslash makes the next character an ordinary one.
fn unescaped_parts(text: &str, separator: Option<char>) -> Vec<String> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => part.extend(characters.next()),
            _ if Some(character) == separator => parts.push(std::mem::take(&mut part)),
            _ => part.push(character),
        }
    }
    parts.push(part);
    parts
}

fn typed(text: String) -> Value {
    match text.to_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits != "0" && digits.starts_with('0') => text.into(),
        other => other.parse::<i64>().map_or_else(|_| text.into(), Value::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_values_are_read_as_helm_reads_them() {
        let mut values = json!({"hosts": [{"name": "a", "port": 1}]});
        for (name, text, is_string) in [
            ("hosts[0].port", "80", false),
            ("hosts[1].name", "b,c", false),
            (r"notes.example\.com/on", "True", false),
            ("notes.pin", "0123", false),
            ("notes.tag", "15", true),
            ("sizes", "{1,large}", false),
            ("gone", "null", false),
        ] {
            set(&mut values, name, text, is_string).unwrap();
        }
        let expected = json!({
            "hosts": [{"name": "a", "port": 80}, {"name": "b,c"}],
            "notes": {"example.com/on": true, "pin": "0123", "tag": "15"},
            "sizes": [1, "large"],
            "gone": null,
        });
        assert_eq!(values, expected);
        assert!(set(&mut values, "hosts[99999999]", "a", false).is_err());
    }
}

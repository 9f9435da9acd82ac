//! `spec.helm.integers`. Helm reads every number in a file of values as a float, which a chart prints as `1e+06` from
//! a million on. Only `--set` gives it an integer.

use serde_json::Value;

/// Every whole number among a chart's values, each with its path as `helm --set` spells it.
pub fn whole_numbers(values: &Value) -> Vec<(String, i64)> {
    let mut found = Vec::new();
    collect(values, "", &mut found);
    found
}

/// The flags that make integers of the values at these paths. A path with no whole number is passed over.
pub(super) fn flags(values: &Value, paths: &[String]) -> Vec<String> {
    if paths.is_empty() {
        return Vec::new();
    }
    let listed = whole_numbers(values).into_iter().filter(|(path, _)| paths.contains(path));
    listed.map(|(path, number)| format!("--set={path}={number}")).collect()
}

fn collect(value: &Value, path: &str, found: &mut Vec<(String, i64)>) {
    match value {
        Value::Object(members) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (key, member) in members {
                collect(member, &format!("{path}{dot}{}", escaped(key)), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, &format!("{path}[{index}]"), found);
            }
        }
        _ => found.extend(value.as_i64().map(|number| (path.to_owned(), number))),
    }
}

fn escaped(key: &str) -> String {
    let mut escaped = String::new();
    for character in key.chars() {
        if r"\.[,=".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_listed_whole_numbers_are_set() {
        let values = json!({"a": {"b.c": 5, "d": [1, -2]}, "text": "3", "half": 0.5, "other": 7});
        let paths = [r"a.b\.c", "a.d[1]", "text", "half", "absent"].map(String::from);
        assert_eq!(flags(&values, &paths), [r"--set=a.b\.c=5", "--set=a.d[1]=-2"]);
    }
}

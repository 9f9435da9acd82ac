//! The parameters of an address, which hold all that a screen remembers.

use std::collections::BTreeMap;

use rondo_objects::identity::Key;

/// A query string. An empty value is the same as none.
#[derive(Clone, Default, PartialEq)]
pub struct Query(BTreeMap<String, String>);

impl Query {
    pub fn parse(text: &str) -> Self {
        let pairs = form_urlencoded::parse(text.as_bytes()).map(|(name, value)| (name.into(), value.trim().to_owned()));
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    /// The parameters that name a Composition.
    pub fn of(key: &Key) -> Self {
        Self::default().with("namespace", &key.namespace).with("name", &key.name)
    }

    /// The parameter that names a Synthesizer.
    pub fn named(name: &str) -> Self {
        Self::default().with("name", name)
    }

    /// A parameter's value; empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name).parse().ok()
    }

    pub fn key(&self) -> Key {
        Key::new(self.get("namespace"), self.get("name"))
    }

    /// A copy with one parameter set. An empty value removes the parameter.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut next = self.clone();
        let value = value.to_string();
        if value.is_empty() {
            next.0.remove(name);
        } else {
            next.0.insert(name.into(), value);
        }
        next
    }

    /// A link to a screen, which is relative so that it keeps the secret.
    pub fn to(&self, screen: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        if query.is_empty() { format!("./{screen}") } else { format!("./{screen}?{query}") }
    }
}

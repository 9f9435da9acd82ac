//! The parameters of an address, which hold all that a screen remembers.

use std::collections::BTreeMap;

use rondo_objects::identity::Key;

#[derive(Clone, Default, PartialEq)]
pub struct Query(BTreeMap<String, String>);

impl Query {
    pub fn parse(text: &str) -> Self {
        let pairs = form_urlencoded::parse(text.as_bytes()).map(|(name, value)| (name.into(), value.trim().to_owned()));
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn of(key: &Key) -> Self {
        Self::default().with("namespace", &key.namespace).with("name", &key.name)
    }

    pub fn named(name: &str) -> Self {
        Self::default().with("name", name)
    }

    /// Empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name).parse().ok()
    }

    pub fn key(&self) -> Key {
        Key::new(self.get("namespace"), self.get("name"))
    }

    /// An empty value removes it.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut next = self.clone();
        match value.to_string() {
            value if value.is_empty() => next.0.remove(name),
            value => next.0.insert(name.into(), value),
        };
        next
    }

    /// A link, which is relative so that it keeps the secret.
    pub fn to(&self, screen: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        format!("./{screen}{}{query}", if query.is_empty() { "" } else { "?" })
    }
}

//! The URL paths of the API.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rondo_objects::identity::Key;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The path and query of a collection or an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    text: String,
    name: String,
}

impl Path {
    /// A fixed path, such as `/apis`.
    pub(crate) fn root(text: &str) -> Self {
        Self { text: text.into(), name: String::new() }
    }

    /// The root of an API version.
    pub(crate) fn api(api_version: &str) -> Self {
        match api_version.split_once('/') {
            Some((group, version)) => Self::root("/apis").join(group).join(version),
            None => Self::root("/api").join(api_version),
        }
    }

    /// The objects of a kind in a namespace; in all of them if that is empty.
    pub fn collection(api_version: &str, plural: &str, namespace: &str) -> Self {
        let mut path = Self::api(api_version);
        if !namespace.is_empty() {
            path = path.join("namespaces").join(namespace);
        }
        path.join(plural)
    }

    /// The collection of one of the kinds that have a Rust type.
    pub fn all<K: kube_core::Resource<DynamicType = ()>>(namespace: &str) -> Self {
        Self::collection(&K::api_version(&()), &K::plural(&()), namespace)
    }

    /// An object of one of the kinds that have a Rust type.
    pub fn of<K: kube_core::Resource<DynamicType = ()>>(key: &Key) -> Self {
        Self::all::<K>(&key.namespace).named(&key.name)
    }

    /// The collection of the resources that the CRD of this name defines.
    pub fn defined_by(crd: &str, api_version: &str, namespace: &str) -> Self {
        Self::collection(api_version, crd.split('.').next().unwrap_or_default(), namespace)
    }

    /// A CustomResourceDefinition.
    pub fn crd(name: &str) -> Self {
        Self::collection("apiextensions.k8s.io/v1", "customresourcedefinitions", "").named(name)
    }

    /// An object of this collection.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self.join(name) }
    }

    /// This object's status.
    pub fn status(self) -> Self {
        self.subresource("status")
    }

    /// A part of this object that has a path of its own.
    pub fn subresource(self, name: &str) -> Self {
        self.join(name)
    }

    /// Adds a query parameter.
    pub fn with(mut self, parameter: &str, value: &str) -> Self {
        let separator = if self.text.contains('?') { '&' } else { '?' };
        self.text = format!("{}{separator}{parameter}={}", self.text, utf8_percent_encode(value, RESERVED));
        self
    }

    pub(crate) fn join(mut self, segment: &str) -> Self {
        self.text.push('/');
        self.text.extend(utf8_percent_encode(segment, RESERVED));
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The path and query as they are sent.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

//! What the kinds have in common.

/// Declares a top-level kind. kube's derive is not used because it makes `spec` mandatory, and Eno does not.
macro_rules! kind {
    ($(#[$doc:meta])* $name:ident, $plural:literal, $scope:ident, $spec:ty, $status:ty) => {
        $crate::kind::kind!($(#[$doc])* $name, $plural, $scope, $spec, $status, $crate::GROUP, $crate::API_VERSION);
    };
    ($(#[$doc:meta])* $name:ident, $plural:literal, $scope:ident, $spec:ty, $status:ty, $group:expr, $api_version:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name {
            /// Standard object metadata.
            #[serde(default)]
            #[schemars(skip)]
            pub metadata: $crate::ObjectMeta,
            /// The desired state.
            #[serde(default, skip_serializing_if = "crate::is_default")]
            pub spec: $spec,
            /// What Rondo has observed and done.
            #[serde(default, skip_serializing_if = "crate::is_default")]
            pub status: $status,
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let mut map = serializer.serialize_map(None)?;
                map.serialize_entry("apiVersion", $api_version)?;
                map.serialize_entry("kind", stringify!($name))?;
                map.serialize_entry("metadata", &self.metadata)?;
                map.serialize_entry("spec", &self.spec)?;
                if !$crate::is_default(&self.status) {
                    map.serialize_entry("status", &self.status)?;
                }
                map.end()
            }
        }

        impl k8s_openapi::Resource for $name {
            const API_VERSION: &'static str = $api_version;
            const GROUP: &'static str = $group;
            const KIND: &'static str = stringify!($name);
            const VERSION: &'static str = "v1";
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $name {
            type Ty = $crate::ObjectMeta;
            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }
            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}

/// Declares a struct of the API: camel-case names, and fields that may be absent unless they say `required`.
///
/// The rules that begin with `@` are internal. They move one field at a time into the brackets, with its attributes,
/// and the last one emits the struct.
macro_rules! fields {
    ($(#[$doc:meta])* pub struct $name:ident { $($body:tt)* }) => {
        $crate::kind::fields!(@ [$(#[$doc])*] $name [] $($body)*);
    };
    (@ $docs:tt $name:ident [$($done:tt)*] $(#[$attr:meta])* required $field:ident: $type:ty, $($rest:tt)*) => {
        $crate::kind::fields!(@ $docs $name [$($done)* $(#[$attr])* pub $field: $type,] $($rest)*);
    };
    (@ $docs:tt $name:ident [$($done:tt)*] $(#[$attr:meta])* $field:ident: $type:ty, $($rest:tt)*) => {
        $crate::kind::fields!(@ $docs $name [
            $($done)* $(#[$attr])* #[serde(default, skip_serializing_if = "crate::is_default")] pub $field: $type,
        ] $($rest)*);
    };
    (@ [$($doc:tt)*] $name:ident [$($done:tt)*]) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $($doc)*
        pub struct $name { $($done)* }
    };
}

/// The schema of a mapping that may hold anything.
pub(crate) fn any_mapping(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
}

pub(crate) use fields;
pub(crate) use kind;

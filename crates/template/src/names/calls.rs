//! Follows values through the functions that pass them on, look into them or change them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::slice;

use super::FieldChecker;
use super::known::{KnownValue, SyntaxSite};
use crate::syntax::Call;

impl<'a> FieldChecker<'a> {
    pub(super) fn visit_call(
        &mut self,
        call: &Call,
        piped: Option<KnownValue<'a>>,
        dot: &KnownValue<'a>,
    ) -> KnownValue<'a> {
        let mut arguments: Vec<_> = call.arguments.iter().map(|argument| self.visit_operand(argument, dot)).collect();
        arguments.extend(piped);

        let site = SyntaxSite::of(call, call.line);
        match (call.function.name, arguments.as_slice()) {
            ("index" | "get", [start, keys @ ..]) => self.visit_keys(start, keys, site),
            ("await" | "required", [.., value]) => value.clone(),
            ("deepCopy" | "omit", [value, ..]) => value.copied_at(site),
            ("default" | "or" | "coalesce" | "raw", values) | ("ternary", [values @ .., _]) => {
                KnownValue::either(values.iter().cloned())
            }
            ("list", items) => KnownValue::List(items.into()),
            ("first", [list @ KnownValue::List(_)]) => self.visit_keys(list, &[KnownValue::Position(0)], site),
            ("first" | "last", [list]) => list.element(),
            ("dict", pairs) => dict_of(pairs),
            ("merge" | "mergeOverwrite", [dict, sources @ ..]) => self.visit_merge(dict, sources),
            (function, arguments) => {
                self.visit_opaque_call(function, arguments, site);
                KnownValue::Opaque
            }
        }
    }

    /// A call whose result is not followed may still name fields, or add some.
    fn visit_opaque_call(&mut self, function: &str, arguments: &[KnownValue<'a>], site: SyntaxSite) {
        match (function, arguments) {
            ("dig", [keys @ .., _default, start]) => _ = self.visit_keys(start, keys, site),
            ("hasKey" | "pick", [dict, keys @ ..]) => {
                for key in keys {
                    self.visit_keys(dict, slice::from_ref(key), site);
                }
            }
            ("include", [KnownValue::Text(name), argument]) => self.visit_named_template(name, argument.clone()),
            ("set", [dict, key, _value]) => {
                for alternative in dict.alternatives() {
                    self.note_set(alternative, key);
                }
            }
            _ => {}
        }
    }

    /// What `index` would give.
    fn visit_keys(&mut self, start: &KnownValue<'a>, keys: &[KnownValue<'a>], site: SyntaxSite) -> KnownValue<'a> {
        let mut known = start.clone();
        for key in keys {
            known = match (&known, key) {
                (_, KnownValue::Text(name)) => self.visit_field(&known, name, site),
                (KnownValue::List(items), KnownValue::Position(at)) => {
                    items.get(*at).cloned().unwrap_or(KnownValue::Opaque)
                }
                _ => known.element(),
            };
        }
        known
    }

    /// Notes that the template merges `sources` into `dict`, and returns what is then known of that.
    fn visit_merge(&mut self, dict: &KnownValue<'a>, sources: &[KnownValue<'a>]) -> KnownValue<'a> {
        let Some(added) = sources.iter().map(KnownValue::entries).collect::<Option<Vec<_>>>() else {
            // A source may have any key.
            for alternative in dict.alternatives() {
                self.note_set(alternative, &KnownValue::Opaque);
            }
            return KnownValue::Opaque;
        };

        for (name, value) in added.into_iter().flatten() {
            for alternative in dict.alternatives() {
                match alternative {
                    KnownValue::Dict(entries) if !entries.borrow().contains_key(&name) => {
                        entries.borrow_mut().insert(name.clone(), value.clone());
                    }
                    _ => self.note_set(alternative, &KnownValue::Text(name.clone())),
                }
            }
        }
        dict.clone()
    }

    /// Notes that the template sets a key of a dict. A key that is not a constant may be any.
    fn note_set(&mut self, dict: &KnownValue<'a>, key: &KnownValue<'a>) {
        match (dict, key) {
            (KnownValue::Data { path, .. }, KnownValue::Text(name)) => self.changed_paths.push(path.join(name)),
            (KnownValue::Data { path, .. }, _) => self.changed_paths.push(path.clone()),
            (KnownValue::Dict(entries), KnownValue::Text(name)) => {
                entries.borrow_mut().insert(name.clone(), KnownValue::Opaque);
            }
            (KnownValue::Dict(entries), _) => entries.borrow_mut().clear(),
            _ => {}
        }
    }
}

/// What `dict` makes of its arguments. The result is followed only if every key is a constant.
fn dict_of<'a>(pairs: &[KnownValue<'a>]) -> KnownValue<'a> {
    let mut entries = BTreeMap::new();
    for pair in pairs.chunks(2) {
        let [KnownValue::Text(key), value] = pair else { return KnownValue::Opaque };
        entries.insert(key.clone(), value.clone());
    }
    KnownValue::Dict(Rc::new(entries.into()))
}

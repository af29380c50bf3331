//! Whether a reader's schema allows every value that a writer's schema does. If the comparison cannot prove that, the
//! schemas count as incompatible.
//!
//! As in Confluent's registry, `oneOf` is treated as `anyOf`, and a property with a default may become required.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value};

use super::Compiled;
use super::bundle::Bundle;
use super::scalars::{self, ANY, ARRAY, OBJECT, Types};
use super::{keywords, patterns};
use crate::pure::schema::Effort;
use crate::pure::schema::comparison::{Assumptions, Break};

static ANYTHING: Value = Value::Bool(true);

/// Keywords that are compared only for equality: if the reader has the first keyword of a group, the writer must have
/// the whole group unchanged.
const UNCHANGEABLE: [(Types, &[&str]); 7] = [
    (ANY, &["not"]),
    (ANY, &["if", "then", "else"]),
    (ARRAY, &["contains", "minContains", "maxContains"]),
    (OBJECT, &["propertyNames"]),
    (OBJECT, &["dependencies"]),
    (OBJECT, &["dependentSchemas"]),
    (OBJECT, &["dependentRequired"]),
];

type Verdict = Result<(), Break>;

pub fn reads(reader: &Compiled, writer: &Compiled, effort: &mut Effort) -> Verdict {
    let (reader, writer) = (&reader.bundle, &writer.bundle);
    Comparison { reader, writer, effort, assumed: Assumptions::new() }.covers(&reader.document, &writer.document, ANY)
}

struct Comparison<'a> {
    reader: &'a Bundle,
    writer: &'a Bundle,
    effort: &'a mut Effort,
    /// The reader's schema, the writer's, and the types for which the reader covers the writer. With `None` for the
    /// types, the assumption is that the two schemas are the same.
    assumed: Assumptions<(*const Value, *const Value, Option<Types>)>,
}

impl<'a> Comparison<'a> {
    /// Whether `reader` allows those of the writer's values that are of `types`.
    fn covers(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        let (reader, writer) = (resolved(self.reader, reader), resolved(self.writer, writer));
        let Some(mark) = self.assumed.enter((reader, writer, Some(types)), self.effort)? else { return Ok(()) };
        let verdict = self.covers_each_part(reader, writer, types);
        self.assumed.leave(mark, verdict)
    }

    fn covers_each_part(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        self.implies(writer, types, &|this, writer, types| this.own_keywords(reader, writer, types))?;
        list(reader, "allOf").iter().try_for_each(|part| self.covers(part, writer, types))?;
        for branches in choices(reader) {
            self.implies(writer, types, &|this, writer, types| this.any_branch(branches, writer, types))?;
        }
        Ok(())
    }

    /// Whether `test` holds for the writer's own keywords, for one of its `allOf`, or for all branches of a choice.
    fn implies(
        &mut self,
        writer: &'a Value,
        types: Types,
        test: &dyn Fn(&mut Self, &'a Value, Types) -> Verdict,
    ) -> Verdict {
        let writer = resolved(self.writer, writer);
        if !self.effort.spend(20 + scalars::values(writer).map_or(0, <[_]>::len)) {
            return Err(Break::too_complex());
        }
        let types = types & scalars::types(writer);
        let mut verdict = if types == 0 { Ok(()) } else { test(self, writer, types) };
        for part in list(writer, "allOf") {
            verdict = verdict.or_else(|_| self.implies(part, types, test));
        }
        for branches in choices(writer) {
            verdict = verdict.or_else(|_| branches.iter().try_for_each(|branch| self.implies(branch, types, test)));
        }
        verdict
    }

    /// Checks that each of the writer's types is covered by some branch of the reader. Different types may be covered
    /// by different branches.
    fn any_branch(&mut self, branches: &'a [Value], writer: &'a Value, types: Types) -> Verdict {
        for one in (0..Types::BITS).map(|bit| 1 << bit).filter(|one| one & types != 0) {
            let mut verdict = Err(Break::new("SUM_TYPE_NARROWED", "no branch of the reader allows this type"));
            for branch in branches {
                let read = resolved(self.reader, branch);
                if verdict.is_err() && self.effort.spend(weight(read)) && scalars::types(read) & one != 0 {
                    verdict = self.covers(branch, writer, one);
                }
            }
            verdict?;
        }
        Ok(())
    }

    fn own_keywords(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        self.effort.spend(weight(reader) + weight(writer));
        scalars::compare(reader, writer, types)?;
        for (_, group) in UNCHANGEABLE.iter().filter(|(applies_to, _)| applies_to & types != 0) {
            if reader.get(group[0]).is_some() {
                group.iter().try_for_each(|keyword| self.same_keyword(keyword, reader, writer))?;
            }
        }
        // What `unevaluated*` allows depends on all other keywords and subschemas, so the schemas must be equal.
        if ["unevaluatedProperties", "unevaluatedItems"].iter().any(|it| reader.get(it).is_some_and(|it| it != true)) {
            return self.same(reader, writer);
        }
        if types & OBJECT != 0 {
            self.required(reader, writer).and_then(|()| self.properties(reader, writer))?;
        }
        if types & ARRAY != 0 { self.items(reader, writer) } else { Ok(()) }
    }

    fn required(&self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let written = HashSet::<_>::from_iter(list(writer, "required"));
        let added = list(reader, "required").iter().filter(|name| !written.contains(name)).filter_map(Value::as_str);
        for name in added {
            let property = &reader["properties"][name];
            if [property, resolved(self.reader, property)].iter().all(|it| it.get("default").is_none()) {
                let detail = "the reader requires this property and has no default for it, and the writer may omit it";
                return Err(Break::new("REQUIRED_ATTRIBUTE_ADDED", detail).within(name));
            }
        }
        Ok(())
    }

    fn properties(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let names =
            BTreeSet::from_iter([reader, writer].into_iter().flat_map(|it| named(it, "properties")).map(|it| it.0));
        for name in names {
            let (read, written) = (self.applying(reader, name)?, self.applying(writer, name)?);
            let verdict = read.iter().try_for_each(|read| {
                let mut verdicts = written.iter().map(|written| self.covers(read, written, ANY));
                let first = verdicts.next().unwrap_or(Ok(()));
                first.or_else(|reason| verdicts.find(Result::is_ok).unwrap_or(Err(reason)))
            });
            let explain = |reason| match [reader, writer].map(|it| it["properties"].get(name).is_some()) {
                [true, false] => Break::new(
                    "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
                    "the writer allows other values under this name, as it does not set additionalProperties to false",
                ),
                [false, true] => {
                    Break::new("PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL", "the reader does not allow this property")
                }
                _ => reason,
            };
            verdict.map_err(|reason| explain(reason).within(name))?;
        }

        let (read_others, written_others) =
            (schema(reader, "additionalProperties"), schema(writer, "additionalProperties"));
        let unshared = |own: &'a Value, other: &'a Value| {
            named(own, "patternProperties")
                .filter(move |(pattern, _)| other["patternProperties"].get(pattern).is_none())
        };
        for (pattern, read) in named(reader, "patternProperties") {
            // If the writer lacks this pattern, a property that matches it may have been written under any of the
            // writer's patterns, or under `additionalProperties`. The reader must cover them all.
            let written = match writer["patternProperties"].get(pattern) {
                Some(written) => vec![written],
                None => named(writer, "patternProperties").map(|it| it.1).chain([written_others]).collect(),
            };
            written.into_iter().try_for_each(|it| self.covers(read, it, ANY)).map_err(|it| it.within(pattern))?;
        }
        let mut others = unshared(writer, reader).map(|it| it.1).chain([written_others]);
        others.try_for_each(|written| self.covers(read_others, written, ANY)).map_err(|_| {
            Break::new(
                "ADDITIONAL_PROPERTIES_NARROWED",
                "the writer allows unlisted properties that the reader does not",
            )
        })
    }

    /// The schemas that an object's schema applies to the property `name`. There is at least one.
    fn applying(&mut self, object: &'a Value, name: &str) -> Result<Vec<&'a Value>, Break> {
        const STEPS_TO_COMPILE: usize = 5000;
        let mut schemas = Vec::from_iter(object["properties"].get(name));
        for (pattern, schema) in named(object, "patternProperties") {
            if !self.effort.spend(STEPS_TO_COMPILE) {
                return Err(Break::too_complex());
            }
            schemas.extend(patterns::matches(pattern, name).ok_or_else(Break::too_complex)?.then_some(schema));
        }
        Ok(if schemas.is_empty() { vec![schema(object, "additionalProperties")] } else { schemas })
    }

    fn items(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let [(read, read_rest), (written, written_rest)] = [reader, writer].map(|array| match &array["items"] {
            Value::Array(tuple) => (tuple.as_slice(), schema(array, "additionalItems")),
            _ => (list(array, "prefixItems"), schema(array, "items")),
        });
        for index in 0..read.len().max(written.len()) {
            let (read, written) = (read.get(index).unwrap_or(read_rest), written.get(index).unwrap_or(written_rest));
            self.covers(read, written, ANY).map_err(|reason| reason.within(&index.to_string()))?;
        }
        self.covers(read_rest, written_rest, ANY).map_err(|reason| reason.within("*"))
    }

    fn same(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let (reader, writer) = (resolved(self.reader, reader), resolved(self.writer, writer));
        let Some(mark) = self.assumed.enter((reader, writer, None), self.effort)? else { return Ok(()) };
        let mut keywords = [reader, writer].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        let verdict = if (reader == false) == (writer == false) {
            keywords.try_for_each(|keyword| self.same_keyword(keyword, reader, writer))
        } else {
            Err(changed("a schema"))
        };
        self.assumed.leave(mark, verdict)
    }

    fn same_keyword(&mut self, keyword: &str, reader: &'a Value, writer: &'a Value) -> Verdict {
        let (read, written) = (&reader[keyword], &writer[keyword]);
        self.effort.spend(keywords::size(read));
        let has_same_shape = match (keywords::holds(keyword), read, written) {
            (Some(keywords::Holds::Schemas), Value::Array(read), Value::Array(written)) => read.len() == written.len(),
            (Some(keywords::Holds::Schemas), ..) => [read, written].iter().all(|it| it.is_object() || it.is_boolean()),
            (Some(keywords::Holds::NamedSchemas), Value::Object(read), Value::Object(written)) => {
                let names = |value: &'a Value| value.as_array();
                read.keys().eq(written.keys()) && read.values().map(names).eq(written.values().map(names))
            }
            _ => false,
        };
        if !has_same_shape {
            return if read == written { Ok(()) } else { Err(changed(keyword)) };
        }
        let mut pairs = keywords::schemas(keyword, read).into_iter().zip(keywords::schemas(keyword, written));
        pairs.try_for_each(|(read, written)| self.same(read, written))
    }
}

fn changed(what: &str) -> Break {
    Break::new("KEYWORD_CHANGED", format!("{what} differs where it cannot be shown that the reader allows no less"))
}

/// Follows references to the schema that they name. The loop ends, because `cycles::check` refuses cycles.
fn resolved<'a>(bundle: &'a Bundle, mut schema: &'a Value) -> &'a Value {
    while let Some(target) = bundle.target(schema) {
        schema = target;
    }
    schema
}

/// The steps that it takes to look through a schema's own keywords.
fn weight(schema: &Value) -> usize {
    let data = ["enum", "const", "required"].map(|keyword| keywords::size(&schema[keyword]));
    4 * (data.iter().sum::<usize>() + schema["properties"].as_object().map_or(0, Map::len))
}

fn schema<'a>(holder: &'a Value, keyword: &str) -> &'a Value {
    holder.get(keyword).unwrap_or(&ANYTHING)
}

fn list<'a>(holder: &'a Value, keyword: &str) -> &'a [Value] {
    holder[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// The branches of its `anyOf`, and those of its `oneOf`.
fn choices(holder: &Value) -> impl Iterator<Item = &[Value]> {
    [list(holder, "anyOf"), list(holder, "oneOf")].into_iter().filter(|branches| !branches.is_empty())
}

fn named<'a>(holder: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    holder[keyword].as_object().into_iter().flatten()
}

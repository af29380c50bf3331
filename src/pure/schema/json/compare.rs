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

pub static ANYTHING: Value = Value::Bool(true);

pub type Verdict = Result<(), Break>;

pub fn reads(reader: &Compiled, writer: &Compiled, effort: &mut Effort) -> Verdict {
    let (reader, writer) = (&reader.bundle, &writer.bundle);
    let mut comparison = Comparison { reader, writer, effort, assumed: Assumptions::new(), is_exact: false };
    comparison.covers(&reader.document, &writer.document, ANY)
}

pub struct Comparison<'a> {
    pub reader: &'a Bundle,
    pub writer: &'a Bundle,
    pub effort: &'a mut Effort,
    /// The reader's schema, the writer's, the types for which the reader covers the writer, and `is_exact`. With `None`
    /// for the types, the assumption is that the two schemas are the same.
    pub assumed: Assumptions<(*const Value, *const Value, Option<Types>, bool)>,
    /// Whether the two exceptions are off. They are under `not` and the like, where they would let a change narrow.
    is_exact: bool,
}

impl<'a> Comparison<'a> {
    /// Whether `reader` allows those of the writer's values that are of `types`.
    pub fn covers(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        let (reader, writer) = (resolved(self.reader, reader), resolved(self.writer, writer));
        let pair = (std::ptr::from_ref(reader), std::ptr::from_ref(writer), Some(types), self.is_exact);
        let Some(mark) = self.assumed.enter(pair, self.effort)? else { return Ok(()) };
        let verdict = self.covers_each_part(reader, writer, types);
        self.assumed.leave(mark, verdict)
    }

    /// The other way round: whether `written`, a part of the writer, allows all that `read`, a part of the reader, does.
    pub fn is_covered(&mut self, read: &'a Value, written: &'a Value, types: Types) -> Verdict {
        (self.reader, self.writer) = (self.writer, self.reader);
        let verdict = self.covers_exactly(written, read, types);
        (self.reader, self.writer) = (self.writer, self.reader);
        verdict
    }

    pub fn covers_exactly(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        let was_exact = std::mem::replace(&mut self.is_exact, true);
        let verdict = self.covers(reader, writer, types);
        self.is_exact = was_exact;
        verdict
    }

    fn covers_each_part(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        if self.is_exact && reader.get("oneOf").is_some() {
            self.same_keyword("oneOf", reader, writer)?;
        }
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
        let parts = self.reach(self.writer, writer, &["allOf"])?;
        let types = parts.iter().fold(types, |types, part| types & scalars::types(part));
        scalars::compare(reader, writer, types)?;
        self.conditions(reader, writer, types)?;
        // What these allow can depend on any subschema, in more ways than are followed below.
        let has_unevaluated = ["unevaluatedProperties", "unevaluatedItems"].iter().any(|it| reader.get(it).is_some());
        if has_unevaluated && self.same(reader, writer).is_ok() {
            return Ok(());
        }
        if types & OBJECT != 0 {
            self.required(reader, &parts).and_then(|()| self.properties(reader, writer))?;
            self.unevaluated_properties(reader, writer)?;
        }
        if types & ARRAY != 0 { self.items(reader, writer) } else { Ok(()) }
    }

    /// `writer` is the schemas that all apply to what is written.
    fn required(&self, reader: &'a Value, writer: &[&'a Value]) -> Verdict {
        let written = HashSet::<_>::from_iter(writer.iter().flat_map(|part| list(part, "required")));
        let added = list(reader, "required").iter().filter(|name| !written.contains(name)).filter_map(Value::as_str);
        for name in added {
            let property = &reader["properties"][name];
            if self.is_exact || [property, resolved(self.reader, property)].iter().all(|it| it.get("default").is_none())
            {
                let detail = "the reader requires this property and has no default for it, and the writer may omit it";
                return Err(Break::new("REQUIRED_ATTRIBUTE_ADDED", detail).within(name));
            }
        }
        Ok(())
    }

    fn properties(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        if ["properties", "patternProperties", "additionalProperties"].iter().all(|it| reader.get(it).is_none()) {
            return Ok(());
        }
        let (listing, written_others) = self.written_others(writer)?;
        let listing = listing.into_iter().chain([reader]);
        let names = BTreeSet::from_iter(listing.flat_map(|it| named(it, "properties")).map(|it| it.0));
        for name in names {
            let (read, written) = (self.applying(reader, name)?, self.written(writer, name)?);
            let verdict = read.iter().try_for_each(|read| self.covers_one(read, &written));
            let explain = |reason| match [reader, writer].map(|it| it["properties"].get(name).is_some()) {
                [true, false] => Break::new(
                    "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
                    "the writer allows other values under this name, as it does not set additionalProperties to false",
                ),
                [false, true] => removed(),
                _ => reason,
            };
            verdict.map_err(|reason| explain(reason).within(name))?;
        }

        let read_others = schema(reader, "additionalProperties");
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
        others.try_for_each(|written| self.covers(read_others, written, ANY)).map_err(|_| others_narrowed())
    }

    /// `written` all apply to one value, so it is enough that the reader covers one of them.
    pub fn covers_one(&mut self, read: &'a Value, written: &[&'a Value]) -> Verdict {
        let mut verdict = self.covers(read, written.first().copied().unwrap_or(&ANYTHING), ANY);
        for other in written.iter().skip(1) {
            verdict = verdict.or_else(|reason| self.covers(read, other, ANY).or(Err(reason)));
        }
        verdict
    }

    /// The schemas that an object's own keywords apply to the property `name`. If there are none, they do not evaluate it.
    pub fn applying(&mut self, object: &'a Value, name: &str) -> Result<Vec<&'a Value>, Break> {
        const STEPS_TO_COMPILE: usize = 5000;
        let mut schemas = Vec::from_iter(object["properties"].get(name));
        for (pattern, schema) in named(object, "patternProperties") {
            if !self.effort.spend(STEPS_TO_COMPILE) {
                return Err(Break::too_complex());
            }
            schemas.extend(patterns::matches(pattern, name).ok_or_else(Break::too_complex)?.then_some(schema));
        }
        Ok(if schemas.is_empty() { Vec::from_iter(object.get("additionalProperties")) } else { schemas })
    }

    fn items(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let ((read, read_rest), (written, written_rest)) = (tuple(reader), tuple(writer));
        // The reader's other keywords can only take items away from `unevaluatedItems`, so this asks too much at worst.
        let read_rest = read_rest.unwrap_or(schema(reader, "unevaluatedItems"));
        let written_rest = written_rest.map_or_else(|| self.written_unevaluated_items(writer), Ok)?;
        for index in 0..read.len().max(written.len()) {
            let (read, written) = (read.get(index).unwrap_or(read_rest), written.get(index).unwrap_or(written_rest));
            self.covers(read, written, ANY).map_err(|reason| reason.within(&index.to_string()))?;
        }
        self.covers(read_rest, written_rest, ANY).map_err(|reason| reason.within("*"))
    }
}

pub fn removed() -> Break {
    Break::new("PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL", "the reader does not allow this property")
}

pub fn others_narrowed() -> Break {
    Break::new("ADDITIONAL_PROPERTIES_NARROWED", "the writer allows unlisted properties that the reader does not")
}

/// The schemas of an array's first items, and that of the rest if it has one.
pub fn tuple(array: &Value) -> (&[Value], Option<&Value>) {
    match array.get("items") {
        Some(Value::Array(first)) => (first, array.get("additionalItems")),
        rest => (list(array, "prefixItems"), rest),
    }
}

/// Follows references to the schema that they name. The loop ends, because `cycles::check` refuses cycles.
pub fn resolved<'a>(bundle: &'a Bundle, mut schema: &'a Value) -> &'a Value {
    while let Some(target) = bundle.target(schema) {
        schema = target;
    }
    schema
}

/// The steps that it takes to look through a schema's own keywords.
pub fn weight(schema: &Value) -> usize {
    let data = ["enum", "const", "required"].map(|keyword| keywords::size(&schema[keyword]));
    4 * (data.iter().sum::<usize>() + schema["properties"].as_object().map_or(0, Map::len))
}

pub fn schema<'a>(holder: &'a Value, keyword: &str) -> &'a Value {
    holder.get(keyword).unwrap_or(&ANYTHING)
}

pub fn list<'a>(holder: &'a Value, keyword: &str) -> &'a [Value] {
    holder[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// The branches of its `anyOf`, and those of its `oneOf`.
fn choices(holder: &Value) -> impl Iterator<Item = &[Value]> {
    [list(holder, "anyOf"), list(holder, "oneOf")].into_iter().filter(|branches| !branches.is_empty())
}

pub fn named<'a>(holder: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    holder[keyword].as_object().into_iter().flatten()
}

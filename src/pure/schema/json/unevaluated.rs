//! `unevaluatedProperties` and `unevaluatedItems` apply to what neither their schema nor its subschemas have looked at.
//!
//! A subschema under `allOf` surely looks. One under `anyOf` or `if` may, depending on the value. So the reader gets
//! credit only for the first kind, and the writer is taken to allow whatever either kind may.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::bundle::Bundle;
use super::compare::{ANYTHING, Comparison, Verdict, list, named, others_narrowed, removed, resolved, schema, weight};
use super::keywords::{self, IN_PLACE};
use super::scalars::ANY;
use crate::pure::schema::Break;

const UNEVALUATED: &str = "unevaluatedProperties";
const SURELY: &[&str] = &["allOf"];

impl<'a> Comparison<'a> {
    /// A schema, and after it all that it applies to the same value through the given keywords.
    pub fn reach(&mut self, bundle: &'a Bundle, root: &'a Value, through: &[&str]) -> Result<Vec<&'a Value>, Break> {
        let (mut found, mut seen, mut next) = (vec![root], HashSet::new(), 0);
        while let Some(&schema) = found.get(next) {
            if next > 0 && !self.effort.spend(20 + weight(schema)) {
                return Err(Break::too_complex());
            }
            let inner = through.iter().filter_map(|keyword| Some(keywords::schemas(keyword, schema.get(keyword)?)));
            let inner = inner.flatten().map(|inner| resolved(bundle, inner));
            found.extend(inner.filter(|inner| seen.insert(std::ptr::from_ref(*inner))));
            next += 1;
        }
        Ok(found)
    }

    /// Schemas that surely apply to the property `name` of what is written.
    pub fn written(&mut self, writer: &'a Value, name: &str) -> Result<Vec<&'a Value>, Break> {
        let mut schemas = Vec::new();
        for part in self.reach(self.writer, writer, SURELY)? {
            schemas.extend(self.applying(part, name)?);
            if let Some(rest) = part.get(UNEVALUATED) {
                let inner = self.reach(self.writer, part, &IN_PLACE)?;
                schemas.extend((!self.evaluates(&inner, name)?).then_some(rest));
            }
        }
        Ok(schemas)
    }

    /// The schemas that list the writer's properties, and the one that applies to a property which they do not list and
    /// which matches none of the writer's own patterns.
    pub fn written_others(&mut self, writer: &'a Value) -> Result<(Vec<&'a Value>, &'a Value), Break> {
        if let (None, Some(rest)) = (writer.get("additionalProperties"), writer.get(UNEVALUATED)) {
            let parts = self.reach(self.writer, writer, &IN_PLACE)?;
            if !evaluates_all(&parts) && parts[1..].iter().all(|part| part.get("patternProperties").is_none()) {
                return Ok((parts, rest));
            }
        }
        Ok((vec![writer], schema(writer, "additionalProperties")))
    }

    /// The schema that surely applies to the items after the writer's first ones, where `items` says nothing of them.
    pub fn written_unevaluated_items(&mut self, writer: &'a Value) -> Result<&'a Value, Break> {
        let Some(rest) = writer.get("unevaluatedItems") else { return Ok(&ANYTHING) };
        let parts = self.reach(self.writer, writer, &IN_PLACE)?;
        let looks = |part: &&Value| {
            ["items", "prefixItems", "contains", "unevaluatedItems"].iter().any(|it| part.get(it).is_some())
        };
        Ok(if writer.get("contains").is_some() || parts[1..].iter().any(looks) { &ANYTHING } else { rest })
    }

    /// Checks that the reader's `unevaluatedProperties` allows each written property that may be left to it.
    pub fn unevaluated_properties(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let Some(rest) = reader.get(UNEVALUATED) else { return Ok(()) };
        let read = self.reach(self.reader, reader, SURELY)?;
        if evaluates_all(&read) || self.covers(rest, &ANYTHING, ANY).is_ok() {
            return Ok(());
        }
        // If the reader has all of the writer's conditional subschemas, it evaluates whatever those do.
        let sure = self.reach(self.writer, writer, SURELY)?;
        let is_rest_covered = writer.get(UNEVALUATED).is_some_and(|written| self.covers(rest, written, ANY).is_ok());
        let is_shared = is_rest_covered && !evaluates_all(&sure) && self.has_conditionals(&read, &sure);
        let written = if is_shared { sure.clone() } else { self.reach(self.writer, writer, &IN_PLACE)? };

        for name in BTreeSet::from_iter(written.iter().flat_map(|part| named(part, "properties")).map(|it| it.0)) {
            if !self.evaluates(&read, name)? {
                let schemas = self.written(writer, name)?;
                self.covers_one(rest, &schemas).map_err(|_| removed().within(name))?;
            }
        }
        for (pattern, schema) in written.iter().flat_map(|part| named(part, "patternProperties")) {
            if read.iter().all(|part| part["patternProperties"].get(pattern).is_none()) {
                self.covers(rest, schema, ANY).map_err(|_| removed().within(pattern))?;
            }
        }
        if is_rest_covered && !evaluates_all(&written) {
            return Ok(());
        }
        let others = Vec::from_iter(sure.iter().filter_map(|part| part.get("additionalProperties")));
        self.covers_one(rest, &others).map_err(|_| others_narrowed())
    }

    fn evaluates(&mut self, parts: &[&'a Value], name: &str) -> Result<bool, Break> {
        for part in parts {
            if !self.applying(part, name)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(evaluates_all(parts))
    }

    /// Whether each subschema that `written` applies to some values only is among those of `read`, unchanged.
    fn has_conditionals(&mut self, read: &[&'a Value], written: &[&'a Value]) -> bool {
        let groups: [&[&str]; 3] = [&["if", "then", "else"], &["dependencies"], &["dependentSchemas"]];
        let branches = |parts: &[&'a Value]| {
            Vec::from_iter(
                parts.iter().flat_map(|part| ["anyOf", "oneOf"].map(|keyword| list(part, keyword))).flatten(),
            )
        };
        let known = branches(read);
        branches(written).into_iter().all(|branch| known.iter().any(|known| self.same(known, branch).is_ok()))
            && written.iter().all(|written| {
                groups.iter().filter(|group| written.get(group[0]).is_some()).all(|group| {
                    read.iter().any(|read| group.iter().all(|it| self.same_keyword(it, read, written).is_ok()))
                })
            })
    }
}

/// Whether `parts`, which `reach` gave, leave no property to the first one's `unevaluatedProperties`.
fn evaluates_all(parts: &[&Value]) -> bool {
    parts.iter().any(|part| part.get("additionalProperties").is_some())
        || parts[1..].iter().any(|part| part.get(UNEVALUATED).is_some())
}

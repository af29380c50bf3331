//! Compares the keywords that forbid, count or depend on something.

use serde_json::Value;

use super::compare::{ANYTHING, Comparison, Verdict, list, named, resolved, schema, tuple};
use super::same::changed;
use super::scalars::{ANY, ARRAY, OBJECT, STRING, Types};

static NOTHING: Value = Value::Bool(false);

/// Since draft 2019-09, the last two do what the first did.
const DEPENDENCIES: [&str; 3] = ["dependencies", "dependentRequired", "dependentSchemas"];

impl<'a> Comparison<'a> {
    pub fn conditions(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> Verdict {
        // The types that each applies to, and the keywords that belong to it.
        let groups: [(Types, &[&str]); 7] = [
            (ANY, &["not"]),
            (ANY, &["if", "then", "else"]),
            (ARRAY, &["contains", "minContains", "maxContains"]),
            (OBJECT, &["propertyNames"]),
            (OBJECT, &DEPENDENCIES[..1]),
            (OBJECT, &DEPENDENCIES[1..2]),
            (OBJECT, &DEPENDENCIES[2..]),
        ];
        for (applies_to, group) in groups {
            let Some(read) = reader.get(group[0]).filter(|_| applies_to & types != 0) else { continue };
            if group.iter().all(|keyword| self.same_keyword(keyword, reader, writer).is_ok()) {
                continue;
            }
            let holds = match group[0] {
                "not" => self.is_covered(read, writer.get("not").unwrap_or(&NOTHING), types).is_ok(),
                "if" => self.branches(reader, writer, types),
                "contains" => self.has_enough(reader, writer) && self.has_few_enough(reader, writer),
                "propertyNames" => self.covers(read, schema(writer, "propertyNames"), STRING).is_ok(),
                keyword => named(reader, keyword).all(|(name, needs)| self.dependency(name, needs, writer)),
            };
            if !holds {
                return Err(changed(group[0]));
            }
        }
        Ok(())
    }

    /// Each of the reader's branches must allow all that is written, or else all that the writer's branch does. The
    /// latter is enough only if whatever takes the reader's branch took the writer's.
    fn branches(&mut self, reader: &'a Value, writer: &'a Value, types: Types) -> bool {
        let is_same = self.same_keyword("if", reader, writer).is_ok();
        ["then", "else"].into_iter().all(|keyword| {
            let Some(read) = reader.get(keyword) else { return true };
            let took_it = is_same
                || writer.get("if").is_some_and(|condition| match keyword {
                    "then" => self.is_covered(&reader["if"], condition, types).is_ok(),
                    _ => self.covers_exactly(&reader["if"], condition, types).is_ok(),
                });
            took_it && self.covers(read, schema(writer, keyword), types).is_ok()
                || self.covers(read, writer, types).is_ok()
        })
    }

    fn has_enough(&mut self, reader: &'a Value, writer: &'a Value) -> bool {
        let (read, least) = (&reader["contains"], reader["minContains"].as_f64().unwrap_or(1.0));
        let counted = writer.get("contains").filter(|_| writer["minContains"].as_f64().unwrap_or(1.0) >= least);
        let (first, rest) = tuple(writer);
        let mut items = first.iter().chain([rest.unwrap_or(&ANYTHING)]);
        least == 0.0
            || counted.is_some_and(|written| self.covers(read, written, ANY).is_ok())
            || writer["minItems"].as_f64() >= Some(least) && items.all(|item| self.covers(read, item, ANY).is_ok())
    }

    /// The reader must count no item that the writer did not.
    fn has_few_enough(&mut self, reader: &'a Value, writer: &'a Value) -> bool {
        let Some(most) = reader["maxContains"].as_f64() else { return true };
        let is_within = |keyword: &str| writer[keyword].as_f64().is_some_and(|bound| bound <= most);
        let counted = writer.get("contains").filter(|_| is_within("maxContains"));
        is_within("maxItems") || counted.is_some_and(|it| self.is_covered(&reader["contains"], it, ANY).is_ok())
    }

    /// Whether every written object that has the property `name` meets `needs`: a list of other names, or a schema.
    fn dependency(&mut self, name: &str, needs: &'a Value, writer: &'a Value) -> bool {
        let promised = Vec::from_iter(DEPENDENCIES.iter().filter_map(|keyword| writer[keyword].get(name)));
        let is_met = match needs {
            Value::Array(needed) => {
                let lists = promised.iter().filter_map(|it| it.as_array()).flatten();
                let present = Vec::from_iter(lists.chain(list(writer, "required")));
                self.effort.spend(needed.len() * present.len() + 1)
                    && needed.iter().all(|other| other == name || present.contains(&other))
            }
            _ => {
                let mut schemas = promised.into_iter().filter(|it| !it.is_array()).chain([writer]);
                schemas.any(|written| self.covers(needs, written, OBJECT).is_ok())
            }
        };
        is_met || self.written(writer, name).is_ok_and(|all| all.iter().any(|it| resolved(self.writer, it) == false))
    }
}

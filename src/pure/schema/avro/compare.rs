//! Avro's rules of schema resolution. Verdicts and the names of rules are those of the Java library's checker.

use std::collections::HashMap;
use std::mem::discriminant;

use super::types::{Field, Name, Type, TypeId, Types};
use crate::pure::schema::Effort;
use crate::pure::schema::comparison::{Assumptions, Break};

pub fn reads(reader: &Types, writer: &Types, effort: &mut Effort) -> Result<(), Break> {
    Comparison { reader, writer, effort, assumed: Assumptions::new() }.pair(reader.root, writer.root)
}

struct Comparison<'a> {
    reader: &'a Types,
    writer: &'a Types,
    effort: &'a mut Effort,
    assumed: Assumptions<(TypeId, TypeId)>,
}

impl Comparison<'_> {
    fn pair(&mut self, reader: TypeId, writer: TypeId) -> Result<(), Break> {
        let Some(mark) = self.assumed.enter((reader, writer), self.effort)? else { return Ok(()) };
        let verdict = self.compare(reader, writer);
        self.assumed.leave(mark, verdict)
    }

    fn compare(&mut self, reader: TypeId, writer: TypeId) -> Result<(), Break> {
        let (read, written) = (&self.reader.all[reader], &self.writer.all[writer]);
        let mismatch = |rule| Break::new(rule, format!("{} cannot be read as {}", written.label(), read.label()));
        match (read, written) {
            (_, Type::Union(branches)) => branches.iter().try_for_each(|branch| self.pair(reader, *branch)),
            (Type::Union(branches), _) => self.any_branch(branches, writer),
            _ if !kinds_match(read, written) => Err(mismatch("TYPE_MISMATCH")),
            _ if !names_match(read, written) => Err(mismatch("NAME_MISMATCH")),
            (Type::Array(read), Type::Array(written)) | (Type::Map(read), Type::Map(written)) => {
                self.pair(*read, *written)
            }
            (Type::Record { fields: read, .. }, Type::Record { fields: written, .. }) => self.fields(read, written),
            (Type::Fixed { size: read, .. }, Type::Fixed { size: written, .. }) if read != written => {
                Err(Break::new("FIXED_SIZE_MISMATCH", format!("{written} bytes cannot be read as {read}")))
            }
            (Type::Enum { symbols: read, has_default: false, .. }, Type::Enum { symbols: written, .. }) => {
                self.effort.spend(4 * written.len());
                written.difference(read).min().map_or(Ok(()), |symbol| {
                    Err(Break::new("MISSING_ENUM_SYMBOLS", format!("the reader lacks {symbol}, and has no default")))
                })
            }
            _ => Ok(()),
        }
    }

    fn any_branch(&mut self, branches: &[TypeId], writer: TypeId) -> Result<(), Break> {
        let (types, written) = (self.reader, &self.writer.all[writer]);
        self.effort.spend(branches.len());
        let mut nearest = None;
        for &branch in branches {
            if kinds_match(&types.all[branch], written) && names_match(&types.all[branch], written) {
                let Err(reason) = self.pair(branch, writer) else { return Ok(()) };
                nearest.get_or_insert(reason);
            }
        }
        let missing = || Break::new("MISSING_UNION_BRANCH", format!("the reader's union lacks {}", written.label()));
        Err(nearest.unwrap_or_else(missing))
    }

    fn fields(&mut self, read: &[Field], written: &[Field]) -> Result<(), Break> {
        self.effort.spend(4 * written.len());
        let written: HashMap<_, _> = written.iter().map(|field| (&field.name, field.kind)).collect();
        read.iter().try_for_each(|field| {
            self.effort.spend(4 * (1 + field.aliases.len()));
            let verdict = match [&field.name].into_iter().chain(&field.aliases).find_map(|name| written.get(name)) {
                Some(kind) => self.pair(field.kind, *kind),
                None if field.default.is_some() => Ok(()),
                None => Err(Break::new(
                    "READER_FIELD_MISSING_DEFAULT_VALUE",
                    "the writer lacks this field, and the reader has no default for it",
                )),
            };
            verdict.map_err(|reason| reason.within(&field.name))
        })
    }
}

fn kinds_match(read: &Type, written: &Type) -> bool {
    use Type::{Bytes, Double, Float, Int, Long, String};
    discriminant(read) == discriminant(written)
        || matches!(
            (read, written),
            (Long, Int) | (Float, Int | Long) | (Double, Int | Long | Float) | (Bytes, String) | (String, Bytes)
        )
}

/// Two names match if they are equal without their namespaces, or if the writer's full name is an alias of the
/// reader's.
fn names_match(read: &Type, written: &Type) -> bool {
    fn short(name: &Name) -> Option<&str> {
        name.full.rsplit('.').next()
    }
    let names = read.name().zip(written.name());
    names.is_none_or(|(read, written)| short(read) == short(written) || read.aliases.contains(&written.full))
}

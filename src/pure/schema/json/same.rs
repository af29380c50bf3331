//! Whether two schemas say the same, behind whatever references.

use serde_json::{Map, Value};

use super::compare::{Comparison, Verdict, resolved};
use super::keywords;
use crate::pure::schema::Break;

impl<'a> Comparison<'a> {
    pub fn same(&mut self, reader: &'a Value, writer: &'a Value) -> Verdict {
        let (reader, writer) = (resolved(self.reader, reader), resolved(self.writer, writer));
        let Some(mark) = self.assumed.enter((reader, writer, None, false), self.effort)? else { return Ok(()) };
        let mut keywords = [reader, writer].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        let verdict = if (reader == false) == (writer == false) {
            keywords.try_for_each(|keyword| self.same_keyword(keyword, reader, writer))
        } else {
            Err(changed("a schema"))
        };
        self.assumed.leave(mark, verdict)
    }

    pub fn same_keyword(&mut self, keyword: &str, reader: &'a Value, writer: &'a Value) -> Verdict {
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

pub fn changed(what: &str) -> Break {
    Break::new("KEYWORD_CHANGED", format!("{what} differs where it cannot be shown that the reader allows no less"))
}

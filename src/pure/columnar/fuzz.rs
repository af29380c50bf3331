//! Whatever a value holds, it becomes one row or none, and the rows around it stay as they would have been.

use super::columns::Columns;
use super::layout::Layout;
use super::partitions::Partitioner;
use super::rows::Rows;
use super::values::{self, Plan};
use crate::pure::config::{Configs, TableConfig};
use crate::pure::schema::{Invalid, Schema};
use crate::testing::fuzz::{Target, on_deep_stack, samples};

pub const ROWS: Target =
    Target { name: "rows", run: |input| on_deep_stack(|| run(input)), examples: samples::payloads };

/// The input's first byte chooses the schema.
fn run(input: &[u8]) -> bool {
    let Some((sample, payload)) = samples::chosen(input) else { return false };
    let mut table = Table::of(&sample.schema).unwrap();
    let added = [&sample.payload[..], payload, &sample.payload[..]].map(|payload| table.add(payload).is_ok());
    let batch = table.rows.finish().unwrap();
    assert!(added[0] && added[2]);
    assert_eq!(batch.num_rows(), 2 + usize::from(added[1]));
    assert_eq!(batch.slice(0, 1), batch.slice(batch.num_rows() - 1, 1));
    added[1]
}

/// Gives any schema its columns, and tries to make a row of a payload that may not fit it.
pub fn convert(schema: &Schema, payload: &[u8]) {
    let Ok(mut table) = Table::of(schema) else { return };
    let is_added = table.add(payload).is_ok();
    assert_eq!(table.rows.finish().unwrap().num_rows(), usize::from(is_added));
}

struct Table<'a> {
    schema: &'a Schema,
    plan: Plan,
    partitioner: Partitioner,
    rows: Rows,
}

impl<'a> Table<'a> {
    /// Of a Protobuf schema, it takes the first message.
    fn of(schema: &'a Schema) -> Result<Table<'a>, Invalid> {
        let mut plan = Plan::of(schema, values::message(schema, &mut &[][..], true)?.as_ref())?;
        let columns = Columns::default().holding(&mut plan.root, 1)?;
        let terms = "day(at), truncate(2, name), bucket(4, count)";
        let configs = Configs::from([("virga.table.partition".into(), terms.into())]);
        let partitioner = Partitioner::new(&columns, &TableConfig(&configs).partitioning()).unwrap();
        Ok(Table { schema, plan, partitioner, rows: Rows::new(Layout::of(columns).unwrap()) })
    }

    fn add(&mut self, mut payload: &[u8]) -> Result<(), Invalid> {
        values::message(self.schema, &mut payload, false)?;
        let row = self.rows.count();
        self.rows.add(|rows| {
            self.plan.decode(self.schema, payload, rows)?;
            self.partitioner.values(rows, row).map(drop).map_err(Invalid::new)
        })
    }
}

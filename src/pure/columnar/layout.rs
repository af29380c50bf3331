//! A table's columns as the schemas of Iceberg, Arrow and Parquet, each with the same field ids.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, SchemaRef, TimeUnit};
use iceberg::spec::{ListType, MapType, NestedField, NestedFieldRef, PrimitiveType, Schema, StructType, Type};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use parquet::basic::LogicalType;
use parquet::schema::types::{Type as ParquetType, TypePtr};

use super::columns::{Columns, Content, KAFKA, ROOT};
use super::shape::Kind;

/// The schemas with which files are written.
pub struct Layout {
    pub columns: Columns,
    pub arrow: SchemaRef,
    pub parquet: TypePtr,
}

impl Layout {
    pub fn of(columns: Columns) -> anyhow::Result<Arc<Layout>> {
        let arrow = arrow_schema::Schema::new(Fields::from_iter(columns.top_level().map(|it| columns.arrow(it))));
        let parquet = columns.with_uuids(&ArrowSchemaConverter::new().convert(&arrow)?.root_schema_ptr())?;
        Ok(Arc::new(Layout { columns, arrow: Arc::new(arrow), parquet }))
    }
}

impl Kind {
    pub fn iceberg(self) -> PrimitiveType {
        match self {
            Kind::Boolean => PrimitiveType::Boolean,
            Kind::Int => PrimitiveType::Int,
            Kind::Long => PrimitiveType::Long,
            Kind::Float => PrimitiveType::Float,
            Kind::Double => PrimitiveType::Double,
            Kind::Decimal(digits, scale) => PrimitiveType::Decimal { precision: digits.into(), scale: scale.into() },
            Kind::Date => PrimitiveType::Date,
            Kind::Time => PrimitiveType::Time,
            Kind::Timestamp => PrimitiveType::Timestamp,
            Kind::Timestamptz => PrimitiveType::Timestamptz,
            Kind::String => PrimitiveType::String,
            Kind::Uuid => PrimitiveType::Uuid,
            Kind::Binary => PrimitiveType::Binary,
        }
    }

    /// These are also the types that Parquet's reader gives back.
    fn arrow(self) -> DataType {
        match self {
            Kind::Boolean => DataType::Boolean,
            Kind::Int => DataType::Int32,
            Kind::Long => DataType::Int64,
            Kind::Float => DataType::Float32,
            Kind::Double => DataType::Float64,
            Kind::Decimal(precision, scale) => DataType::Decimal128(precision, scale.cast_signed()),
            Kind::Date => DataType::Date32,
            Kind::Time => DataType::Time64(TimeUnit::Microsecond),
            Kind::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Kind::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Kind::String => DataType::Utf8,
            Kind::Uuid => DataType::FixedSizeBinary(16),
            Kind::Binary => DataType::Binary,
        }
    }
}

/// The column that a field of an Arrow schema stands for.
pub fn column_of(field: &Field) -> Option<usize> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

impl Columns {
    pub fn iceberg_schema(&self, id: i32) -> iceberg::Result<Schema> {
        Schema::builder().with_schema_id(id).with_fields(self.top_level().map(|it| self.iceberg(it, false))).build()
    }

    /// The value's fields come first.
    pub(super) fn top_level(&self) -> impl Iterator<Item = usize> {
        self[ROOT].children.iter().copied().filter(|child| *child != KAFKA).chain([KAFKA])
    }

    fn iceberg(&self, index: usize, is_required: bool) -> NestedFieldRef {
        let children = &self[index].children;
        let kind = match self[index].content {
            Content::Leaf(kind) => Type::Primitive(kind.iceberg()),
            Content::Struct => {
                Type::Struct(StructType::new(children.iter().map(|child| self.iceberg(*child, false)).collect()))
            }
            Content::List => Type::List(ListType::new(self.iceberg(children[0], false))),
            Content::Map => Type::Map(MapType::new(self.iceberg(children[0], true), self.iceberg(children[1], false))),
        };
        Arc::new(NestedField::new(index as i32, &self[index].name, kind, is_required))
    }

    fn arrow(&self, index: usize) -> Field {
        let children = &self[index].children;
        let kind = match self[index].content {
            Content::Leaf(kind) => kind.arrow(),
            Content::Struct => DataType::Struct(children.iter().map(|child| self.arrow(*child)).collect()),
            Content::List => DataType::List(Arc::new(self.arrow(children[0]))),
            Content::Map => {
                let entry = vec![self.arrow(children[0]).with_nullable(false), self.arrow(children[1])];
                DataType::Map(Arc::new(Field::new_struct("key_value", entry, false)), false)
            }
        };
        let mut field = Field::new(&self[index].name, kind, true);
        field.metadata_mut().insert(PARQUET_FIELD_ID_META_KEY.into(), index.to_string());
        field
    }

    /// Arrow has no type for UUIDs, and without Parquet's annotation Iceberg's Java library reads them as bytes.
    fn with_uuids(&self, part: &TypePtr) -> parquet::errors::Result<TypePtr> {
        let info = part.get_basic_info();
        let changed = match &**part {
            ParquetType::GroupType { fields, .. } => {
                let fields = fields.iter().map(|field| self.with_uuids(field)).collect::<Result<_, _>>()?;
                ParquetType::GroupType { basic_info: info.clone(), fields }
            }
            _ if self[info.id() as usize].content != Content::Leaf(Kind::Uuid) => return Ok(part.clone()),
            _ => ParquetType::primitive_type_builder(part.name(), part.get_physical_type())
                .with_repetition(info.repetition())
                .with_id(Some(info.id()))
                .with_length(16)
                .with_logical_type(Some(LogicalType::Uuid))
                .build()?,
        };
        Ok(Arc::new(changed))
    }
}

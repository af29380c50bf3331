//! Protobuf's wire format, split into the occurrences of fields.

use prost_reflect::prost::encoding::WireType;

use crate::pure::columnar::Step;
use crate::pure::columnar::rows::Rows;
use crate::pure::limits::PAYLOAD_DEPTH;
use crate::pure::schema::protobuf::tag;
use crate::pure::varint;

/// One occurrence of a field. Its value is in `bits` or in `bytes`, by its wire type.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub number: u32,
    /// Its place in the message.
    pub place: usize,
    pub wire: WireType,
    pub bits: u64,
    pub bytes: &'a [u8],
}

/// A message's items, by number. Those of one number keep their order.
pub struct Items<'a>(Vec<Item<'a>>);

impl<'a> Items<'a> {
    /// Their memory counts towards the row's.
    pub fn of(mut message: &'a [u8], rows: &mut Rows) -> Step<Items<'a>> {
        let mut items = Vec::new();
        while !message.is_empty() {
            rows.charge(size_of::<Item<'_>>())?;
            let item = Item::tagged(&mut message, 0)?;
            if item.wire == WireType::EndGroup {
                return Err("a group ends where none began");
            }
            items.push(Item { place: items.len(), ..item });
        }
        items.sort_by_key(|item| item.number);
        Ok(Items(items))
    }

    pub fn numbered(&self, number: u32) -> &[Item<'a>] {
        &self.0[self.0.partition_point(|it| it.number < number)..self.0.partition_point(|it| it.number <= number)]
    }
}

impl<'a> Item<'a> {
    /// What a field without presence is when it is left out.
    pub fn zero(wire: WireType) -> Item<'a> {
        Item { number: 0, place: 0, wire, bits: 0, bytes: &[] }
    }

    /// Reads a value that has no tag, as in a packed list.
    pub fn untagged(wire: WireType, rest: &mut &'a [u8]) -> Step<Item<'a>> {
        let mut item = Item::zero(wire);
        let length = match wire {
            WireType::Varint => return Ok(Item { bits: varint::unsigned(rest)?, ..item }),
            WireType::ThirtyTwoBit => 4,
            WireType::SixtyFourBit => 8,
            WireType::LengthDelimited => usize::try_from(varint::unsigned(rest)?).unwrap_or(usize::MAX),
            WireType::StartGroup | WireType::EndGroup => return Ok(item),
        };
        item.bytes = rest.split_off(..length).ok_or("it ends too soon")?;
        if wire != WireType::LengthDelimited {
            item.bits = item.bytes.iter().rfold(0, |high, low| high << 8 | u64::from(*low));
        }
        Ok(item)
    }

    fn tagged(rest: &mut &'a [u8], depth: usize) -> Step<Item<'a>> {
        let (number, wire) = tag(rest)?;
        let (mut item, body) = (Item { number, ..Item::untagged(wire, rest)? }, *rest);
        if wire != WireType::StartGroup {
            return Ok(item);
        }
        if depth > PAYLOAD_DEPTH {
            return Err("it is nested too deeply");
        }
        loop {
            item.bytes = &body[..body.len() - rest.len()];
            let inner = Item::tagged(rest, depth + 1)?;
            if inner.wire == WireType::EndGroup {
                return if inner.number == item.number { Ok(item) } else { Err("a group ends where none began") };
            }
        }
    }
}

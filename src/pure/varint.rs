//! Integers of variable length, which Avro, Protobuf and Kafka's records all write alike.

use prost::encoding::encode_varint;

#[inline]
pub fn unsigned(bytes: &mut &[u8]) -> Result<u64, &'static str> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first().ok_or("it ends too soon")?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err("a number has too many bytes")
}

#[inline]
pub fn zigzag(bytes: &mut &[u8]) -> Result<i64, &'static str> {
    unsigned(bytes).map(signed)
}

/// The number that a zigzag encoding stands for.
#[inline]
pub fn signed(zigzag: u64) -> i64 {
    (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()
}

pub fn put_zigzag(output: &mut Vec<u8>, number: i64) {
    encode_varint(((number << 1) ^ (number >> 63)).cast_unsigned(), output);
}

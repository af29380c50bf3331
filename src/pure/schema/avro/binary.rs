//! The pieces of Avro's binary encoding. Each function takes one off the front of `rest`.

use super::output::Step;
use crate::pure::varint;

const TOO_SHORT: &str = "it ends too soon";

/// Which of `count` branches or symbols a union or an enum has.
#[inline]
pub fn index(rest: &mut &[u8], count: usize, otherwise: &'static str) -> Step<usize> {
    usize::try_from(varint::zigzag(rest)?).ok().filter(|index| *index < count).ok_or(otherwise)
}

/// Bytes that follow their length.
#[inline]
pub fn sized<'a>(rest: &mut &'a [u8]) -> Step<&'a [u8]> {
    let length = usize::try_from(varint::zigzag(rest)?).or(Err("a length is negative"))?;
    take(rest, length)
}

#[inline]
pub fn array<const N: usize>(rest: &mut &[u8]) -> Step<[u8; N]> {
    take(rest, N)?.try_into().or(Err(TOO_SHORT))
}

#[inline]
pub fn take<'a>(rest: &mut &'a [u8], length: usize) -> Step<&'a [u8]> {
    rest.split_off(..length).ok_or(TOO_SHORT)
}

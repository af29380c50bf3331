//! Single characters, and their escapes.

use super::{Mistake, eat, next};

/// Takes one character, plain or escaped, off the front. It is a number, since an escape can name a surrogate.
pub fn character(rest: &mut &str) -> Result<u32, Mistake> {
    if !eat(rest, "\\") {
        return next(rest).map(u32::from).ok_or("a [ is not closed");
    }
    let octal_digits = rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
    // A lone digit other than 0 would be a backreference, which RE2/J does not have.
    if octal_digits > 1 || rest.starts_with('0') {
        let (digits, after) = rest.split_at(octal_digits);
        *rest = after;
        return u32::from_str_radix(digits, 8).or(Err(UNKNOWN));
    }
    match next(rest).ok_or("it ends in a backslash")? {
        'x' => hexadecimal(rest).ok_or(UNKNOWN),
        'a' => Ok(0x07),
        't' => Ok(0x09),
        'n' => Ok(0x0a),
        'v' => Ok(0x0b),
        'f' => Ok(0x0c),
        'r' => Ok(0x0d),
        letter if letter.is_ascii_alphanumeric() => Err(UNKNOWN),
        sign => Ok(sign.into()),
    }
}

const UNKNOWN: Mistake = "it has an escape that RE2 does not know";

/// Two digits, or any number of them in braces.
fn hexadecimal(rest: &mut &str) -> Option<u32> {
    let (digits, after) = if eat(rest, "{") { rest.split_once('}')? } else { rest.split_at_checked(2)? };
    *rest = after;
    let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    (code <= char::MAX.into()).then_some(code)
}

/// A character as the `regex` crate reads it, in a class or outside one.
pub fn literal(code: u32) -> String {
    match char::from_u32(code) {
        Some(char) if char.is_ascii_alphanumeric() || !char.is_ascii() => char.into(),
        Some(_) => format!(r"\x{code:02x}"),
        // No text holds a surrogate. The character before them is unassigned, and keeps a range in order.
        None => '\u{d7ff}'.into(),
    }
}

//! From RE2/J's syntax to the `regex` crate's: groups, flags and repetition.
//!
//! Only whole names are matched, so it does not matter which repetitions are greedy, or which groups capture.

use std::collections::BTreeSet;

use super::escape::{character, literal};
use super::{Mistake, class, eat, next};

const MOST_REPEATS: u32 = 1000;

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    is_multi_line: bool,
    dot_takes_newline: bool,
}

#[derive(Default)]
struct Translation<'a> {
    out: String,
    /// They are written out on each item, since the crate does not allow `(?i)` everywhere that RE2/J does.
    flags: Flags,
    /// For each open group, the flags outside it.
    open_groups: Vec<Flags>,
    group_names: BTreeSet<&'a str>,
    /// Whether there is something that a repetition could apply to.
    has_item: bool,
}

pub fn translate(mut rest: &str) -> Result<String, Mistake> {
    let mut translation = Translation::default();
    let mut follows_repetition = false;
    while !rest.is_empty() {
        // RE2/J lets nothing repeat a `{`, even one that turns out to be a plain character.
        let is_brace = rest.starts_with('{');
        let repetition = repetition(&mut rest)?;
        match &repetition {
            Some(_) if follows_repetition => return Err("a repetition follows another"),
            Some(_) if !translation.has_item => return Err("a repetition has nothing to repeat"),
            Some(bounds) => translation.out.push_str(bounds),
            None => translation.take_token(&mut rest)?,
        }
        follows_repetition = repetition.is_some() || is_brace;
    }
    if translation.open_groups.is_empty() { Ok(translation.out) } else { Err("a ( is not closed") }
}

impl<'a> Translation<'a> {
    fn take_token(&mut self, rest: &mut &'a str) -> Result<(), Mistake> {
        if eat(rest, r"\Q") {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            quoted.chars().for_each(|char| self.push_cased(&literal(char.into())));
            *rest = after;
        } else if let Some(assertion) = assertion(rest, self.flags) {
            self.push(assertion);
        } else if let Some(class) = class::take(rest)? {
            self.push_cased(&class);
        } else if eat(rest, ".") {
            self.push(if self.flags.dot_takes_newline { "(?s:.)" } else { "." });
        } else if eat(rest, "|") {
            self.out.push('|');
            self.has_item = false;
        } else if eat(rest, "(") {
            self.take_opening(rest)?;
        } else if eat(rest, ")") {
            self.flags = self.open_groups.pop().ok_or("a ) closes nothing")?;
            self.push(")");
        } else {
            self.push_cased(&literal(character(rest)?));
        }
        Ok(())
    }

    /// What follows a `(`: nothing special, a name, flags for the group, or flags for the rest of the enclosing one.
    fn take_opening(&mut self, rest: &mut &'a str) -> Result<(), Mistake> {
        let outside = self.flags;
        if eat(rest, "?P<") || eat(rest, "?<") {
            let (name, after) = rest.split_once('>').ok_or("a group's name has no end, or it looks behind")?;
            let is_word = !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || char == '_');
            if !is_word || !self.group_names.insert(name) {
                return Err("a group's name must be a word that no other group has");
            }
            *rest = after;
        } else if eat(rest, "?") && self.take_flags(rest)? == ')' {
            return Ok(());
        }
        self.open_groups.push(outside);
        self.out.push_str("(?:");
        self.has_item = false;
        Ok(())
    }

    /// Gives the `:` or `)` that ends them.
    fn take_flags(&mut self, rest: &mut &str) -> Result<char, Mistake> {
        let mut turns_on = true;
        let mut previous = None;
        loop {
            let flag = next(rest);
            match flag {
                Some('i') => self.flags.ignores_case = turns_on,
                Some('m') => self.flags.is_multi_line = turns_on,
                Some('s') => self.flags.dot_takes_newline = turns_on,
                Some('U') => {}
                Some('-') if turns_on => turns_on = false,
                Some(end @ (':' | ')')) if previous != Some('-') => return Ok(end),
                _ => return Err("only a name or the flags i, m, s and U may follow (?, so it cannot look ahead"),
            }
            previous = flag;
        }
    }

    fn push(&mut self, item: &str) {
        self.out.push_str(item);
        self.has_item = true;
    }

    fn push_cased(&mut self, item: &str) {
        if self.flags.ignores_case { self.push(&format!("(?i:{item})")) } else { self.push(item) }
    }
}

fn assertion(rest: &mut &str, flags: Flags) -> Option<&'static str> {
    let (start, end) = if flags.is_multi_line { ("(?m:^)", "(?m:$)") } else { ("^", "$") };
    let all = [("^", start), ("$", end), (r"\A", "^"), (r"\z", "$"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")];
    all.into_iter().find(|(spelling, _)| eat(rest, spelling)).map(|(_, assertion)| assertion)
}

/// Takes a repetition off the front, if one is there, and gives it as `{MIN,MAX}`.
fn repetition(rest: &mut &str) -> Result<Option<String>, Mistake> {
    let signs = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
    let signed = signs.into_iter().find(|(sign, _)| eat(rest, sign)).map(|(_, bounds)| bounds);
    let Some((min, max)) = signed.or_else(|| counts(rest)) else { return Ok(None) };
    if min > max.unwrap_or(MOST_REPEATS) || max > Some(MOST_REPEATS) {
        return Err("the counts of a repetition must be in order, and at most 1000");
    }
    eat(rest, "?");
    Ok(Some(format!("{{{min},{}}}", max.map(|max| max.to_string()).unwrap_or_default())))
}

/// `{N}`, `{N,}` or `{N,M}`. Any other `{` stands for itself.
fn counts(rest: &mut &str) -> Option<(u32, Option<u32>)> {
    let mut ahead = rest.strip_prefix('{')?;
    let min = number(&mut ahead)?;
    let max = match eat(&mut ahead, ",") {
        true if ahead.starts_with('}') => None,
        true => Some(number(&mut ahead)?),
        false => Some(min),
    };
    *rest = ahead.strip_prefix('}')?;
    Some((min, max))
}

fn number(rest: &mut &str) -> Option<u32> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    let is_number = digits == "0" || digits.starts_with(|first| first != '0');
    is_number.then(|| digits.parse().unwrap_or(u32::MAX))
}

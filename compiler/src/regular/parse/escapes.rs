//! What can follow a backslash.

use regex_syntax::hir::ClassUnicode;

use super::classes::{known_class, negated};
use super::{Parser, PatternError, Syntax};

pub(super) enum Escape {
    /// Possibly a lone surrogate, which no text holds but which can bound a range.
    CodePoint(u32),
    Class(ClassUnicode),
}

impl Parser<'_> {
    /// Reads the escape whose backslash is at `start`.
    pub(super) fn escape(&mut self, start: usize, in_class: bool) -> Result<Escape, PatternError> {
        let Some(letter) = self.next() else {
            return Err(self.syntax_error(start, "the pattern ends in a backslash"));
        };
        let is_ecma = self.syntax == Syntax::Ecma;
        let code = match letter {
            'd' | 'w' | 's' | 'D' | 'W' | 'S' | 'p' | 'P' => {
                let class = match letter.to_ascii_lowercase() {
                    'p' => self.property(start)?,
                    shorthand => self.shorthand(shorthand),
                };
                let class = if letter.is_ascii_uppercase() { negated(class) } else { class };
                self.spend(class.ranges().len() * 8, start)?;
                return Ok(Escape::Class(class));
            }
            'a' if !is_ecma => 0x07,
            'b' => 0x08,
            'e' if !is_ecma => 0x1B,
            't' => 0x09,
            'n' => 0x0A,
            'v' => 0x0B,
            'f' => 0x0C,
            'r' => 0x0D,
            'c' if self.peek().is_some_and(|control| control.is_ascii_alphabetic()) => {
                self.next().map_or(0, |control| u32::from(control) % 32)
            }
            'x' => self.hexadecimal(2, start)?,
            'u' => self.utf16(start)?,
            'U' if !is_ecma => self.hexadecimal(8, start)?,
            '0'..='9' => self.octal(start, in_class)?,
            'k' | 'g' if !in_class => return Err(self.backreference(start)),
            _ if letter.is_ascii_alphabetic() => {
                return Err(self
                    .syntax_error(start, format!("`\\{letter}` is not an escape"))
                    .with_help("write `\\\\` for a backslash"));
            }
            _ => letter.into(),
        };
        Ok(Escape::CodePoint(code))
    }

    /// Exactly `length` digits, or any number in braces.
    fn hexadecimal(&mut self, length: usize, start: usize) -> Result<u32, PatternError> {
        let digits = if self.eat("{") {
            let digits = self.take_while(|digit| digit.is_ascii_hexdigit());
            self.expect("}", start)?;
            digits
        } else {
            let found = self.rest().bytes().take(length).take_while(u8::is_ascii_hexdigit).count();
            self.at += found;
            if found < length {
                let message = format!("this escape needs {length} hexadecimal digits");
                return Err(self.syntax_error(start, message));
            }
            &self.text[self.at - length..self.at]
        };
        u32::from_str_radix(digits, 16)
            .ok()
            .filter(|&code| code <= char::MAX.into())
            .ok_or_else(|| self.syntax_error(start, "this escape is not a Unicode code point"))
    }

    /// `\uD83D\uDE00` is one character.
    fn utf16(&mut self, start: usize) -> Result<u32, PatternError> {
        let high = self.hexadecimal(4, start)?;
        let after_high = self.at;
        if (0xD800..0xDC00).contains(&high)
            && self.eat("\\u")
            && let Ok(low @ 0xDC00..0xE000) = self.hexadecimal(4, start)
        {
            return Ok(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
        }
        self.at = after_high;
        Ok(high)
    }

    /// Outside a class, a number is a backreference unless it starts with 0 or has three digits.
    fn octal(&mut self, start: usize, in_class: bool) -> Result<u32, PatternError> {
        self.at = start + 1;
        let rest = self.rest();
        let length = rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        self.at += length.max(1);
        if !in_class && length < 3 && !rest.starts_with('0') {
            return Err(self.backreference(start));
        }
        u8::from_str_radix(&rest[..length], 8)
            .map(u32::from)
            .map_err(|_| self.syntax_error(start, "an octal escape runs from `\\0` to `\\377`"))
    }

    /// The rest of `\pL` or `\p{Script=Greek}`.
    fn property(&mut self, start: usize) -> Result<ClassUnicode, PatternError> {
        let name = if self.eat("{") {
            let name = self.take_while(|letter| letter != '}');
            self.expect("}", start)?;
            name.to_owned()
        } else {
            self.next().into_iter().collect()
        };
        let Some(class) = known_class(&format!("\\p{{{name}}}")) else {
            return Err(self
                .syntax_error(start, "this is not a Unicode property")
                .with_help("properties look like `\\p{L}` or `\\p{Script=Greek}`"));
        };
        self.fold(class, start)
    }
}

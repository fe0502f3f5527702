//! Text to a syntax tree. This knows the punctuation of C++, Python and papers, and no names.

use std::ops::Range;

use super::ParseError;
use crate::limits;

type Result<T> = std::result::Result<T, ParseError>;

/// The Python DSL's keyword arguments, each with the places that it has among the arguments.
const KEYWORDS: [(&str, &[usize]); 9] = [
    ("shape", &[0]),
    ("stride", &[1]),
    ("order", &[1, 2]),
    ("mode", &[1]),
    ("tiler", &[1]),
    ("target_profile", &[1]),
    ("cotarget", &[1]),
    ("coord", &[2]),
    ("proj", &[3]),
];

#[derive(Debug)]
pub(super) struct Node<'a> {
    pub span: Range<usize>,
    pub kind: Kind<'a>,
}

#[derive(Debug)]
pub(super) enum Kind<'a> {
    Integer(i64),
    /// `k@i@j`, with the axes as written.
    Basis(i64, Vec<i64>),
    /// `_`
    Blank,
    /// `(a,b)`, `<a,b>` or `[a,b]`
    Tuple(Vec<Node<'a>>),
    /// `shape:stride`
    Strided(Box<[Node<'a>; 2]>),
    /// `a + b - c`, or `a * b / c`
    Arithmetic(Box<Node<'a>>, Vec<(char, Node<'a>)>),
    /// `a o b o c`
    Chain(Vec<Node<'a>>),
    /// `smem_ptr[16b](unset)`, its type, or the pointer of a printed tensor. An unset address is 0.
    Pointer {
        bits: i64,
        address: u64,
    },
    Call(Box<Call<'a>>),
    /// `a::Member`
    Member(Box<Node<'a>>, Name<'a>),
}

/// `name<templates>(arguments)`, where either list may be left out.
#[derive(Debug)]
pub(super) struct Call<'a> {
    pub name: Name<'a>,
    pub templates: Vec<Node<'a>>,
    pub arguments: Vec<Node<'a>>,
}

#[derive(Debug)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

pub(super) fn parse(text: &str) -> Result<Node<'_>> {
    if text.len() > limits::TEXT_BYTES {
        let message = format!("the text has {} bytes; the limit is {}", text.len(), limits::TEXT_BYTES);
        return Err(ParseError::new(&(0..0), message));
    }
    let mut parser = Parser { text, at: 0, end: 0, depth: 0 };
    parser.advance(0);
    parser.skip_declaration();
    if parser.rest().starts_with('#') {
        let message = "Triton's encodings state no extents; docs/names.md says how to write one as a layout or a map";
        return Err(ParseError::new(&(parser.at..parser.at + 1), message));
    }
    let node = parser.chain()?;
    while parser.eat(";") || parser.eat("&") || parser.eat(":") {}
    if parser.rest().is_empty() { Ok(node) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    text: &'a str,
    /// The start of the next token.
    at: usize,
    /// The end of the last token.
    end: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Takes a token of this many bytes, and the spaces and comments after it.
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (token, mut rest) = self.rest().split_at(bytes);
        self.end = self.at + bytes;
        loop {
            // The byte-order mark and the zero-width space are invisible, but are not white space to Unicode.
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
            let comment =
                |open: &str, close: &str| Some(rest.strip_prefix(open)?.split_once(close).unwrap_or_default().1);
            let Some(after) = comment("//", "\n").or_else(|| comment("# ", "\n")).or_else(|| comment("/*", "*/"))
            else {
                break;
            };
            rest = after;
        }
        self.at = self.text.len() - rest.len();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> ParseError {
        match self.rest().chars().next() {
            None => ParseError::new(&(self.end..self.end), format!("expected {what}, but the text ends")),
            Some(c) => {
                let message = format!("expected {what}, but found `{}`", c.escape_debug());
                ParseError::new(&(self.at..self.at + c.len_utf8()), message)
            }
        }
    }

    fn node(&self, start: usize, kind: Kind<'a>) -> Node<'a> {
        Node { span: start..self.end, kind }
    }

    /// The words that start here, if `mark` follows them.
    fn words_before(&self, mark: char) -> Option<&'a str> {
        let after =
            self.rest().trim_start_matches(|c: char| c.is_alphanumeric() || c.is_whitespace() || "_.".contains(c));
        let words = &self.rest()[..self.rest().len() - after.len()];
        (words.starts_with(char::is_alphabetic) && after.starts_with(mark) && !after.starts_with("::")).then_some(words)
    }

    /// Skips `using Tile =`, `auto tile =`, or a printed label such as `sA:`.
    fn skip_declaration(&mut self) {
        let is_label = |words: &&str| words.split_whitespace().count() == 1 && !words.starts_with("SW_");
        if let Some(label) = self.words_before(':').filter(is_label) {
            self.advance(label.len() + 1);
        }
        if let Some(words) = self.words_before('=') {
            self.advance(words.len() + 1);
        }
    }

    fn chain(&mut self) -> Result<Node<'a>> {
        let start = self.at;
        let mut terms = vec![self.term()?];
        // A printed tensor joins its swizzle to its pointer with `_`.
        while self.eat("o") || self.eat("∘") || (self.rest().starts_with("_smem_ptr") && self.eat("_")) {
            terms.push(self.term()?);
        }
        Ok(if terms.len() == 1 { terms.remove(0) } else { self.node(start, Kind::Chain(terms)) })
    }

    fn term(&mut self) -> Result<Node<'a>> {
        let start = self.at;
        let shape = self.sum()?;
        if !self.eat(":") {
            return Ok(shape);
        }
        let stride = self.sum()?;
        Ok(self.node(start, Kind::Strided(Box::new([shape, stride]))))
    }

    fn sum(&mut self) -> Result<Node<'a>> {
        self.arithmetic(['+', '-'], |parser| parser.arithmetic(['*', '/'], Self::primary))
    }

    fn arithmetic(&mut self, operators: [char; 2], operand: fn(&mut Self) -> Result<Node<'a>>) -> Result<Node<'a>> {
        let (start, first, mut rest) = (self.at, operand(self)?, Vec::new());
        while let Some(operator) = self.rest().chars().next().filter(|c| operators.contains(c)) {
            self.advance(1);
            rest.push((operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { self.node(start, Kind::Arithmetic(Box::new(first), rest)) })
    }

    /// Skips namespaces, `typename`, `const`, and the underscores of `__half`.
    fn skip_qualifiers(&mut self) {
        // An atom is the one name without templates that has members. Before `::`, any other is a namespace.
        let is_atom = |name: &str| name.contains('_') && name.contains(|c: char| c.is_ascii_digit());
        loop {
            let _ = self.eat("::") || self.eat("__");
            let before = (self.at, self.end);
            match self.word() {
                "typename" | "const" => {}
                name if !name.is_empty() && !is_atom(name) && (self.eat("::") || self.eat(".")) => {}
                _ => return (self.at, self.end) = before,
            }
        }
    }

    fn primary(&mut self) -> Result<Node<'a>> {
        let start = self.at;
        self.skip_qualifiers();
        let unprefixed = self.rest().strip_prefix('_').unwrap_or(self.rest());
        let kind = if unprefixed.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '−') {
            self.number()?
        } else if self.eat("_") {
            self.empty_braces()?;
            Kind::Blank
        } else if self.eat("?") {
            let promise = self.rest().strip_prefix('{').and_then(|rest| rest.find('}'));
            let end = promise.map_or(self.end, |close| self.at + close + 2);
            let message = "`?` is a value known only at run time; put its number in its place";
            return Err(ParseError::new(&(start..end), message));
        } else if let Some(entries) = self.list(&[["(", ")"], ["<", ">"], ["[", "]"]])? {
            Kind::Tuple(entries)
        } else if self.eat("SW_") {
            let name = Name { text: "Sw", span: start..self.end };
            let operands = (0..3).map(|_| Ok((self.at, self.number()?)).map(|(at, kind)| self.node(at, kind)));
            Kind::Call(Box::new(Call { name, templates: operands.collect::<Result<_>>()?, arguments: Vec::new() }))
        } else if self.eat("smem_ptr_flag_bits") {
            self.expect("<")?;
            let bits = self.integer()?;
            self.expect(">").and_then(|()| self.empty_braces())?;
            Kind::Pointer { bits, address: 0 }
        } else if ["smem_ptr", "gmem_ptr", "rmem_ptr"].into_iter().any(|space| self.eat(space))
            || (!self.rest().starts_with("ptr<") && self.eat("ptr"))
        {
            self.pointer()?
        } else {
            return self.call(start);
        };
        Ok(self.node(start, kind))
    }

    fn number(&mut self) -> Result<Kind<'a>> {
        let value = self.integer()?;
        let mut axes = Vec::new();
        while axes.len() < limits::NESTING && self.eat("@") {
            axes.push(self.integer()?);
        }
        self.empty_braces()?;
        Ok(if axes.is_empty() { Kind::Integer(value) } else { Kind::Basis(value, axes) })
    }

    fn integer(&mut self) -> Result<i64> {
        let start = self.at;
        self.eat("_");
        let sign = if self.eat("-") || self.eat("−") { -1 } else { 1 };
        let digits = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            return Err(self.expected("a number"));
        }
        let magnitude = self.advance(digits).parse::<i64>();
        let too_large = |_| ParseError::new(&(start..self.end), "this number is too large; the limit is 2^63 - 1");
        Ok(sign * magnitude.map_err(too_large)?)
    }

    fn pointer(&mut self) -> Result<Kind<'a>> {
        self.expect("[")?;
        let bits = self.integer()?;
        ["b", "]", "("].into_iter().try_for_each(|token| self.expect(token))?;
        let address = if self.eat("0x") {
            let digits = self.rest().bytes().take_while(u8::is_ascii_hexdigit).count();
            u64::from_str_radix(self.advance(digits), 16).map_err(|_| self.expected("an address of 64 bits"))?
        } else {
            self.expect("unset").map(|()| 0)?
        };
        self.expect(")").map(|()| Kind::Pointer { bits, address })
    }

    /// The `{}` that makes a value of a C++ type.
    fn empty_braces(&mut self) -> Result<()> {
        if self.eat("{") { self.expect("}") } else { Ok(()) }
    }

    /// Entries between one of these pairs of brackets, if one opens here.
    fn list(&mut self, brackets: &[[&str; 2]]) -> Result<Option<Vec<Node<'a>>>> {
        let start = self.at;
        let Some([_, close]) = brackets.iter().find(|[open, _]| self.eat(open)) else { return Ok(None) };
        if self.depth == limits::NESTING {
            let message = format!("brackets are nested too deeply; the limit is {}", limits::NESTING);
            return Err(ParseError::new(&(start..self.end), message));
        }
        self.depth += 1;
        let mut entries = Vec::new();
        while !self.eat(close) {
            self.skip_keyword(entries.len())?;
            entries.push(self.chain()?);
            if !self.eat(",") && !self.rest().starts_with(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        self.depth -= 1;
        Ok(Some(entries))
    }

    /// Arguments are read by their places, so a keyword must stand in its own.
    fn skip_keyword(&mut self, place: usize) -> Result<()> {
        let (start, Some(words)) = (self.at, self.words_before('=')) else { return Ok(()) };
        self.advance(words.len() + 1);
        if KEYWORDS.iter().any(|(keyword, places)| *keyword == words.trim() && places.contains(&place)) {
            return Ok(());
        }
        Err(ParseError::new(&(start..self.end), "give the arguments in their own order, without this keyword"))
    }

    /// The name that starts here, or nothing.
    fn word(&mut self) -> &'a str {
        if !self.rest().starts_with(|c: char| c.is_ascii_alphabetic()) {
            return "";
        }
        self.advance(self.rest().bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count())
    }

    fn name(&mut self) -> Result<Name<'a>> {
        match (self.at, self.word()) {
            (_, "") => Err(self.expected("a number, a tuple or a name")),
            (start, text) => Ok(Name { text, span: start..self.end }),
        }
    }

    fn call(&mut self, start: usize) -> Result<Node<'a>> {
        let name = self.name()?;
        let templates = self.list(&[["<", ">"]])?.unwrap_or_default();
        let arguments = self.list(&[["(", ")"], ["{", "}"]])?.unwrap_or_default();
        let node = self.node(start, Kind::Call(Box::new(Call { name, templates, arguments })));
        if !self.eat("::") {
            return Ok(node);
        }
        let member = self.name()?;
        self.empty_braces()?;
        Ok(self.node(start, Kind::Member(Box::new(node), member)))
    }
}

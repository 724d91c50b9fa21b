//! Turns tokens into a tree, by recursive descent.

use foldhash::HashSet;

use super::syntax::{
    Block, Call, Expression, Function, Import, Kind, Let, Loop, Matcher, Module, Name, Operator, Pair, Step, Template,
};
use super::tokens::{Located, Mistake, Place, Token, tokens};
use crate::value::Value;

/// The tree is made and run by recursion, so its depth is bounded.
const MAX_DEPTH: usize = 100;

/// By rising precedence.
const OPERATORS: [&[(&str, Operator)]; 6] = [
    &[("|", Operator::Pipe)],
    &[("or", Operator::Or)],
    &[("and", Operator::And)],
    COMPARISONS,
    &[("+", Operator::Plus), ("-", Operator::Minus)],
    &[("*", Operator::Times), ("/", Operator::Divide)],
];
const COMPARISONS: &[(&str, Operator)] = &[
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<", Operator::Less),
    ("<=", Operator::LessOrEqual),
    (">", Operator::Greater),
    (">=", Operator::GreaterOrEqual),
];

type Parsed<T> = Result<T, Mistake>;

/// Only a module may lack its expression.
pub fn parse(text: &str, is_main: bool) -> Parsed<Module> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0, matchers: 0, module: Module::default() };
    parser.declarations()?;
    if is_main || *parser.peek(0) != Token::End {
        parser.module.body = Some(parser.expression()?);
    }
    match parser.peek(0) {
        Token::End => Ok(parser.module),
        _ => parser.expected("the end of the script"),
    }
}

struct Parser<'a> {
    tokens: Vec<Located<'a>>,
    next: usize,
    depth: usize,
    /// How many matchers it has read.
    matchers: usize,
    module: Module,
}

// Tokens.
impl<'a> Parser<'a> {
    fn located(&self, ahead: usize) -> &Located<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.located(ahead).token
    }

    fn place(&self) -> Place {
        self.located(0).place
    }

    fn is_at(&self, ahead: usize, symbol: &str) -> bool {
        *self.peek(ahead) == Token::Symbol(symbol)
    }

    fn take(&mut self, symbol: &str) -> bool {
        let is_next = self.is_at(0, symbol);
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match self.peek(0) {
            Token::Literal(value) => value.to_json(),
            Token::Name(text) | Token::Symbol(text) => format!("`{text}`"),
            Token::Variable(name) => format!("`${name}`"),
            Token::End => "the end".into(),
        };
        Err(self.place().mistake(format!("expected {what}, found {found}")))
    }

    fn name(&mut self) -> Parsed<Name> {
        let &Token::Name(name) = self.peek(0) else { return self.expected("a name") };
        self.next += 1;
        Ok(name.into())
    }

    /// A name or a string.
    fn take_key(&mut self) -> Option<Name> {
        let key = match self.peek(0) {
            Token::Name(name) => Name::from(*name),
            Token::Literal(Value::String(text)) => text.clone(),
            _ => return None,
        };
        self.next += 1;
        Some(key)
    }

    fn key(&mut self) -> Parsed<Name> {
        self.take_key().map_or_else(|| self.expected("a name or a string"), Ok)
    }

    /// Reads items with commas between them, and `end`. A last comma is optional.
    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            items.push(item(self)?);
            if !self.take(",") && !self.is_at(0, end) {
                return self.expected(&format!("`,` or `{end}`"));
            }
        }
        Ok(items)
    }
}

// Declarations.
impl Parser<'_> {
    fn declarations(&mut self) -> Parsed<()> {
        while self.take("import") {
            let (place, path) = (self.place(), self.key()?);
            self.expect("as")?;
            let name = self.name()?;
            self.module.imports.push(Import { path, name, place });
        }
        loop {
            let lets = self.lets()?;
            self.module.lets.extend(lets);
            if !self.take("def") {
                return Ok(());
            }
            let name = self.name()?;
            self.expect("(")?;
            let function = Function { name, parameters: self.list(")", Self::name)?, body: self.block()? };
            self.module.functions.push(function);
        }
    }

    fn lets(&mut self) -> Parsed<Vec<Let>> {
        let mut lets = Vec::new();
        while self.take("let") {
            let name = self.name()?;
            self.expect("=")?;
            lets.push(Let(name, self.expression()?));
        }
        Ok(lets)
    }

    fn block(&mut self) -> Parsed<Block> {
        Ok(Block(self.lets()?, self.expression()?))
    }
}

// Expressions.
impl Parser<'_> {
    fn expression(&mut self) -> Parsed<Expression> {
        if self.depth == MAX_DEPTH {
            return Err(self.place().mistake(format!("this is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let expression = self.operations(0);
        self.depth -= 1;
        expression
    }

    fn operations(&mut self, precedence: usize) -> Parsed<Expression> {
        let Some(&operators) = OPERATORS.get(precedence) else { return self.operand() };
        let first = self.operations(precedence + 1)?;
        let mut rest = Vec::new();
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.is_at(0, symbol)) {
            if self.is_at_matcher() || (operators == COMPARISONS && !rest.is_empty()) {
                break;
            }
            self.next += 1;
            rest.push((operator, self.operations(precedence + 1)?));
        }
        let line = first.line;
        Ok(if rest.is_empty() { first } else { Expression { kind: Kind::Operations(first, rest).into(), line } })
    }

    fn operand(&mut self) -> Parsed<Expression> {
        let line = self.place().line;
        let kind = if let Token::Literal(value) = self.peek(0).clone() {
            self.next += 1;
            Kind::Literal(value)
        } else if self.is_at(0, "(") {
            return self.in_parentheses();
        } else if self.take("[") {
            if self.take("for") { self.loop_until("]")? } else { Kind::Array(self.list("]", Self::expression)?) }
        } else if self.take("{") {
            if self.take("for") { self.loop_until("}")? } else { Kind::Object(self.template()?) }
        } else if self.take("if") {
            let (test, then) = (self.in_parentheses()?, self.block()?);
            Kind::If { test, then, otherwise: self.take("else").then(|| self.block()).transpose()? }
        } else {
            self.chain()?
        };
        Ok(Expression { kind: kind.into(), line })
    }

    fn in_parentheses(&mut self) -> Parsed<Expression> {
        self.expect("(")?;
        let expression = self.expression()?;
        self.expect(")")?;
        Ok(expression)
    }

    fn chain(&mut self) -> Parsed<Kind> {
        let line = self.place().line;
        let mut steps = Vec::new();
        let start = match *self.peek(0) {
            Token::Name(_) => self.call()?,
            Token::Variable(name) => {
                self.next += 1;
                Kind::Variable(name.into())
            }
            Token::Symbol(".") => {
                self.next += 1;
                steps.extend(self.take_key().map(Step::Key));
                Kind::Context
            }
            _ => return self.expected("an expression"),
        };
        loop {
            if self.take(".") {
                steps.push(Step::Key(self.key()?));
            } else if self.take("[") {
                steps.push(self.index_or_slice()?);
            } else {
                return Ok(Kind::Chain(Expression { kind: start.into(), line }, steps));
            }
        }
    }

    fn index_or_slice(&mut self) -> Parsed<Step> {
        let start = (!self.is_at(0, ":")).then(|| self.expression()).transpose()?;
        let step = match start {
            Some(index) if !self.is_at(0, ":") => Step::Index(index),
            start => {
                self.next += 1;
                Step::Slice(start, (!self.is_at(0, "]")).then(|| self.expression()).transpose()?)
            }
        };
        self.expect("]")?;
        Ok(step)
    }

    fn call(&mut self) -> Parsed<Kind> {
        let (place, first) = (self.place(), self.name()?);
        let (module, name) = if self.take(":") { (Some(first), self.name()?) } else { (None, first) };
        self.expect("(")?;
        let arguments = self.list(")", Self::expression)?;
        self.module.calls.push(Call { module, name, argument_count: arguments.len(), place });
        Ok(Kind::Call(self.module.calls.len() - 1, arguments))
    }

    /// Reads what follows `[for` or `{for`.
    fn loop_until(&mut self, end: &str) -> Parsed<Kind> {
        let (source, lets) = (self.in_parentheses()?, self.lets()?);
        let key = (end == "}").then(|| self.pair_key()).transpose()?;
        let value = self.expression()?;
        let filter = self.take("if").then(|| self.in_parentheses()).transpose()?;
        self.expect(end)?;
        Ok(Kind::For(Loop { source, lets, key, value, filter }))
    }
}

// Objects.
impl Parser<'_> {
    fn template(&mut self) -> Parsed<Template> {
        let mut template = Template { lets: self.lets()?, pairs: Vec::new(), matcher: None };
        let mut written_keys = HashSet::default();
        while !self.is_at(0, "}") && !self.is_at(0, "*") {
            let (place, key) = (self.place(), self.pair_key()?);
            if let Kind::Literal(Value::String(text)) = &*key.kind
                && !written_keys.insert(text.clone())
            {
                return Err(place.mistake(format!("the key {text:?} is given twice")));
            }
            let (matchers_before, value) = (self.matchers, self.expression()?);
            template.pairs.push(Pair { key, value, has_matcher: self.matchers > matchers_before });
            if !self.take(",") && !self.is_at(0, "}") {
                return self.expected("`,` or `}`");
            }
        }
        if self.take("*") {
            template.matcher = Some(self.matcher()?);
            self.take(",");
        }
        self.expect("}")?;
        Ok(template)
    }

    fn pair_key(&mut self) -> Parsed<Expression> {
        let key = self.expression()?;
        self.expect(":")?;
        Ok(key)
    }

    /// A `*` after a variable's value may be a matcher.
    fn is_at_matcher(&self) -> bool {
        self.is_at(0, "*") && (self.is_at(1, ":") || self.is_at(1, "-"))
    }

    fn matcher(&mut self) -> Parsed<Matcher> {
        self.matchers += 1;
        let excepted =
            if self.take("-") { self.list(":", Self::key)? } else { self.expect(":").map(|()| Vec::new())? };
        Ok(Matcher { excepted, value: self.expression()? })
    }
}

//! A script as a tree.

use std::rc::Rc;

use super::tokens::Place;
use crate::value::Value;

pub type Name = Rc<str>;

/// A script, or a file that one imports.
#[derive(Default)]
pub struct Module {
    pub imports: Vec<Import>,
    pub lets: Vec<Let>,
    pub functions: Vec<Function>,
    pub body: Option<Expression>,
    /// An [`Kind::Call`] has an index into these.
    pub calls: Vec<Call>,
}

pub struct Import {
    pub path: Name,
    pub name: Name,
    pub place: Place,
}

pub struct Let(pub Name, pub Expression);

pub struct Function {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Block,
}

/// An expression after its variables.
pub struct Block(pub Vec<Let>, pub Expression);

/// What a call names.
pub struct Call {
    pub module: Option<Name>,
    pub name: Name,
    pub argument_count: usize,
    pub place: Place,
}

pub struct Expression {
    pub kind: Box<Kind>,
    pub line: usize,
}

pub enum Kind {
    Literal(Value),
    Context,
    Variable(Name),
    Call(usize, Vec<Expression>),
    Chain(Expression, Vec<Step>),
    /// Operators of one precedence, from left to right.
    Operations(Expression, Vec<(Operator, Expression)>),
    If {
        test: Expression,
        then: Block,
        otherwise: Option<Block>,
    },
    Array(Vec<Expression>),
    Object(Template),
    For(Loop),
}

pub enum Step {
    Key(Name),
    Index(Expression),
    Slice(Option<Expression>, Option<Expression>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Pipe,
    Or,
    And,
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Plus,
    Minus,
    Times,
    Divide,
}

pub struct Template {
    pub lets: Vec<Let>,
    pub pairs: Vec<Pair>,
    pub matcher: Option<Matcher>,
}

pub struct Pair {
    pub key: Expression,
    pub value: Expression,
    /// Only then is the matched object needed in the value.
    pub has_matcher: bool,
}

/// `* - excepted : value`.
pub struct Matcher {
    pub excepted: Vec<Name>,
    pub value: Expression,
}

/// A `for`. With a key it makes an object.
pub struct Loop {
    pub source: Expression,
    pub lets: Vec<Let>,
    pub key: Option<Expression>,
    pub value: Expression,
    pub filter: Option<Expression>,
}

//! Generates filters from jq's grammar and its list of builtins, with inputs that suit them more often than not.

use fastrand::Rng;

use super::case::Case;

/// These have a test of their own.
pub const TRANSCENDENTAL: [&str; 36] = [
    "acos/0",
    "acosh/0",
    "asin/0",
    "asinh/0",
    "atan/0",
    "atan2/2",
    "atanh/0",
    "cbrt/0",
    "cos/0",
    "cosh/0",
    "erf/0",
    "erfc/0",
    "exp/0",
    "exp10/0",
    "exp2/0",
    "expm1/0",
    "gamma/0",
    "hypot/2",
    "j0/0",
    "j1/0",
    "jn/2",
    "lgamma/0",
    "lgamma_r/0",
    "log/0",
    "log10/0",
    "log1p/0",
    "log2/0",
    "pow/2",
    "sin/0",
    "sinh/0",
    "tan/0",
    "tanh/0",
    "tgamma/0",
    "y0/0",
    "y1/0",
    "yn/2",
];
/// These are refused, write to the log, or end the program that holds many cases.
const NOT_COMPARABLE: &str = "debug env get_jq_origin get_prog_origin get_search_list halt halt_error input \
    input_filename input_line_number inputs modulemeta now stderr";
/// These may never end, so they appear only in [`FORMS`].
const UNBOUNDED: &str = "combinations range recurse repeat until while";

/// `F` stands for any filter, `P` for a path, `R` for a pattern and `V` for a constant.
const FORMS: [&str; 62] = [
    "F | F",
    "P | F",
    "P | F",
    "V | F",
    "F, F",
    "[F]",
    "{a: (F), (. | F | .[]?, .): (F)}",
    "{a, \"b c\": (F)}",
    "(F)?",
    "(F) // (F)",
    "-(F)",
    "(F) + (F)",
    "(F) - (F)",
    "(F) * (F)",
    "(F) / (F)",
    "(F) % (F)",
    "(F) == (F)",
    "(F) < (F)",
    "(F) >= (F)",
    "(F) and (F)",
    "(F) or (F)",
    "P = (F)",
    "P |= (F)",
    "P += (F)",
    "P *= (F)",
    "P //= (F)",
    "(P, P) |= (F)",
    "del(P, P)",
    "pick(P)",
    "path(P)",
    ".[F]",
    ".[F:F]",
    "if F then F elif F then F end",
    "try (F) catch (F)",
    "(F) as $x | [$x, (F)]",
    "(F) as [$x, $y] ?// {a: $x} ?// $x | [$x, $y]",
    "reduce (F) as $x (F; [., $x] | F)",
    "foreach (F) as $x (F; F; [$x, .])",
    "label $out | (F), break $out, (F)",
    "def f(g; $x): [g, $x]; f(F; F)",
    "\"<\\(F)>\"",
    "[F] | @csv, @tsv, @sh",
    "F | @html, @uri, @urid, @json",
    "F | @base64 | ., @base64d",
    "@base64d \"\\(F)\"",
    "[limit(5; range(F; F; F))]",
    "[limit(5; range(F; F))]",
    "[limit(9; recurse)]",
    "[limit(5; repeat(F, 1))]",
    "[limit(3; while(true; first(F)))]",
    "until(true; F)",
    "[limit(5; [[F], [F]] | combinations)]",
    "fromstream(F | tostream)",
    "P | tostring | test(R; \"i\")",
    "P | tostring | [match(R; \"g\")]",
    "P | tostring | capture(R)",
    "P | tostring | [scan(R)]",
    "P | tostring | gsub(R; F)",
    "P | tostring | [splits(R)]",
    "[F, F] | sort, unique, min",
    ".xs | sort_by(F), group_by(F)",
    "$__loc__",
];
const PATHS: [&str; 18] = [
    ".",
    ".a",
    ".a",
    ".b",
    ".b",
    ".c",
    ".c.a",
    ".xs",
    ".xs",
    ".xs[]",
    ".xs[0]",
    ".xs[-1]",
    ".xs[5]",
    ".xs[1:]",
    ".[]",
    ".[]?",
    ".missing",
    ".missing.a[1]",
];
const PATTERNS: [&str; 14] = [
    r"\\w+",
    r"\\d",
    r"\\p{L}",
    r"(?<x>a)|(?<y>é)",
    r"(?<=a).",
    r".(?=,)",
    r"(.)\\1",
    r"^",
    r"\\b",
    r"[[:upper:]]",
    "ÉVRY",
    "a*?",
    r"\\s*,\\s*",
    "(",
];
const SCALARS: [&str; 40] = [
    "null",
    "true",
    "false",
    "0",
    "-0",
    "1",
    "1",
    "2",
    "3",
    "-1",
    "7",
    "2.0",
    "0.5",
    "1.50",
    "-2.5",
    "125.7",
    "1e2",
    "0.00000001",
    r#""""#,
    r#""a""#,
    r#""a""#,
    r#""b""#,
    r#""a,b, c""#,
    r#"" 12 ""#,
    r#""12""#,
    r#""3,50""#,
    r#"".25""#,
    r#""nan""#,
    r#""true""#,
    r#""café crème""#,
    r#""évry""#,
    r#""😀\u0000\t\"'<""#,
    r#""YWI""#,
    r#""%41%""#,
    r#""[1, {\"a\": 2}]""#,
    r#""2031-04-09T10:11:12Z""#,
    r#""%Y-%m-%d""#,
    r#""key""#,
    r#""g""#,
    r#""\udc00""#,
];
const NAMES: [&str; 6] = ["a", "b", "key", "value", "name", "é"];

pub struct Generator<'a> {
    random: &'a mut Rng,
    /// Each has a name and a number of arguments.
    builtins: Vec<(&'a str, usize)>,
}

impl<'a> Generator<'a> {
    pub fn new(random: &'a mut Rng, builtins: &'a [String]) -> Self {
        let is_left_out = |name: &str| NOT_COMPARABLE.split(' ').chain(UNBOUNDED.split(' ')).any(|other| other == name);
        let builtins = builtins.iter().filter(|builtin| !TRANSCENDENTAL.contains(&builtin.as_str()));
        let builtins = builtins.map(|builtin| builtin.split_once('/').unwrap()).filter(|(name, _)| !is_left_out(name));
        Self { random, builtins: builtins.map(|(name, arity)| (name, arity.parse().unwrap())).collect() }
    }

    pub fn case(&mut self) -> Case {
        let depth = self.random.usize(1..=3);
        let [a, b, c, xs] = [self.value(0), self.value(1), self.object(2), self.array(2)];
        Case { filter: self.compound(depth), input: format!(r#"{{"a":{a},"b":{b},"c":{c},"xs":{xs}}}"#) }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn filter(&mut self, depth: usize) -> String {
        match self.random.u8(..8) {
            2.. if depth > 0 => self.compound(depth),
            choice if choice % 2 == 0 => self.pick(&PATHS).into(),
            _ => self.value(1),
        }
    }

    fn compound(&mut self, depth: usize) -> String {
        if self.random.bool() {
            return self.call(depth);
        }
        let mut filter = String::new();
        for character in self.pick(&FORMS).chars() {
            filter += &match character {
                'F' => format!("({})", self.filter(depth - 1)),
                'P' => self.pick(&PATHS).into(),
                'R' => format!("\"{}\"", self.pick(&PATTERNS)),
                'V' => format!("({})", self.value(2)),
                _ => character.into(),
            };
        }
        filter
    }

    fn call(&mut self, depth: usize) -> String {
        let (name, arity) = self.builtins[self.random.usize(..self.builtins.len())];
        let arguments: Vec<_> = (0..arity).map(|_| self.filter(depth - 1)).collect();
        let call = if arity == 0 { name.into() } else { format!("{name}({})", arguments.join("; ")) };
        format!("({}) | {call}", self.filter(depth - 1))
    }

    fn value(&mut self, depth: usize) -> String {
        match self.random.u8(..5) {
            0 if depth > 0 => self.array(depth),
            1 if depth > 0 => self.object(depth),
            _ => self.pick(&SCALARS).into(),
        }
    }

    fn array(&mut self, depth: usize) -> String {
        let items: Vec<_> = (0..self.random.u8(..5)).map(|_| self.value(depth - 1)).collect();
        format!("[{}]", items.join(","))
    }

    fn object(&mut self, depth: usize) -> String {
        let field_count = self.random.u8(..4);
        let fields: Vec<_> =
            (0..field_count).map(|_| format!(r#""{}":{}"#, self.pick(&NAMES), self.value(depth - 1))).collect();
        format!("{{{}}}", fields.join(","))
    }
}

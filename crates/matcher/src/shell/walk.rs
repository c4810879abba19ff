//! Follows a script's grammar, collecting its parts and tracking the working directory.

use std::cell::Cell;
use std::rc::Rc;

use shuck_ast::{BinaryOp, Command as Node, CompoundCommand, Span, Stmt, StmtSeq, StmtTerminator};
use shuck_parser::parser::Parser;

use super::lexer::{Lexed, Lexer};
use super::script::{Budget, Direction, Placed, Redirect, Script, Token, Unreadable};
use super::word::{Certainty, Word};
use crate::part::{Part, Subject};
use crate::path::{Bases, FilePath, Place};
use crate::{Kind, limits};

/// Where a command leaves the working directory, by how it ends.
#[derive(Clone)]
pub(super) struct Outcome {
    pub success: Bases,
    pub failure: Bases,
}

impl Outcome {
    pub fn at(bases: &Bases) -> Self {
        Self { success: bases.clone(), failure: bases.clone() }
    }

    pub fn either(&self) -> Bases {
        self.success.union(&self.failure)
    }
}

pub struct Reader<'a> {
    pub(super) place: &'a Place,
    pub(super) budget: Budget,
    pub(super) depth: usize,
    pub(super) parts: Vec<Part>,
}

/// A script while it is walked.
struct Walk<'s> {
    script: &'s Script,
    source: &'s str,
    /// Which tokens the grammar has accounted for.
    used: Vec<Cell<bool>>,
}

impl<'s> Walk<'s> {
    fn take(&self, span: Span) -> Lexed<&'s Placed> {
        let at = self.script.tokens.binary_search_by_key(&span.start.offset(), |placed| placed.at);
        let found = at.ok().and_then(|at| self.script.tokens.get(at).zip(self.used.get(at)));
        let (placed, used) = found.ok_or(Unreadable::SYNTAX)?;
        used.set(true);
        Ok(placed)
    }

    fn take_all(&self, spans: impl IntoIterator<Item = Span>) -> Lexed<Vec<&'s Placed>> {
        spans.into_iter().map(|span| self.take(span)).collect()
    }
}

fn written<'s, 't>(source: &'s str, tokens: impl IntoIterator<Item = &'t Placed>) -> &'s str {
    let span = tokens
        .into_iter()
        .map(|placed| placed.span.clone())
        .reduce(|first, last| first.start..last.end);
    span.and_then(|span| source.get(span)).unwrap_or_default()
}

impl<'a> Reader<'a> {
    pub fn new(place: &'a Place, text_length: usize) -> Self {
        Self { place, budget: Budget::for_text(text_length), depth: 0, parts: Vec::new() }
    }

    /// The parts of a whole line.
    pub fn line(mut self, line: &str) -> Vec<Part> {
        self.text(line, &self.place.bases());
        if self.budget.evaluates && !self.budget.dormant.is_empty() {
            self.wake_dormant_text(line);
        }
        if line.contains("dotglob") || line.contains("GLOBIGNORE") {
            self.place.let_globs_match_dots();
        }
        self.parts
    }

    /// The parts of one command that is already split into words.
    pub fn words(mut self, words: Vec<Word>, shown: &str) -> Vec<Part> {
        self.run(Vec::new(), words, None, shown, &self.place.bases());
        self.parts
    }

    /// The parts of text that may not be a script at all; an error if it is too large to tell.
    pub fn guess(&mut self, text: &str) -> Lexed<Vec<Part>> {
        self.text(text, &self.place.bases());
        if self.budget.is_spent() {
            Err(Unreadable::TOO_LARGE)
        } else {
            Ok(std::mem::take(&mut self.parts))
        }
    }

    /// Adds the parts of a script's text. Also says whether only bash reads it that way.
    pub(super) fn text(&mut self, text: &str, bases: &Bases) -> (Outcome, bool) {
        let mut lexer = Lexer::new(text, self.place.home(), &mut self.budget, self.depth);
        let (script, saw_bash_syntax) = (lexer.read(), lexer.saw_bash_syntax);
        let outcome =
            script.and_then(|script| self.script(&script, text, bases)).unwrap_or_else(|why| {
                self.parts.push(Part::unreadable_as(None, text, why));
                Outcome::at(&bases.or_anywhere())
            });
        (outcome, saw_bash_syntax)
    }

    /// `((x))` runs a substitution that the value of `x` holds, so quoted ones may run too.
    fn wake_dormant_text(&mut self, line: &str) {
        let before = self.parts.len();
        let bases = self.place.bases();
        for text in std::mem::take(&mut self.budget.dormant) {
            let text = Word::literal(text).as_script();
            let word = Lexer::new("", self.place.home(), &mut self.budget, 0).text_as_word(&text);
            if word.and_then(|word| self.substitutions(&word, "", &bases)).is_err() {
                self.parts.push(Part::unreadable_as(None, line, Unreadable::HIDDEN_SCRIPT));
            }
        }
        self.parts.iter_mut().skip(before).for_each(Part::mark_dormant);
    }

    pub(super) fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        if self.depth > limits::NESTING {
            return Err(Unreadable::TOO_DEEP);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn script(&mut self, script: &Script, source: &str, bases: &Bases) -> Lexed<Outcome> {
        let source = script.source.as_deref().unwrap_or(source);
        if script.is_one_command {
            return self.deeper(|reader| reader.simple(script.tokens.iter(), source, bases));
        }
        let parsed = Parser::new(&script.skeleton).parse();
        if !parsed.is_ok() {
            return Err(Unreadable::SYNTAX);
        }
        let used = script.tokens.iter().map(|placed| Cell::new(placed.reserved)).collect();
        let walk = Walk { script, source, used };
        let outcome = self.sequence(&walk, &parsed.file.body, bases)?;
        if walk.used.iter().all(Cell::get) { Ok(outcome) } else { Err(Unreadable::SYNTAX) }
    }

    fn sequence(&mut self, walk: &Walk, sequence: &StmtSeq, bases: &Bases) -> Lexed<Outcome> {
        self.deeper(|reader| {
            let step =
                |outcome: Outcome, statement| reader.statement(walk, statement, &outcome.either());
            sequence.stmts.iter().try_fold(Outcome::at(bases), step)
        })
    }

    fn statement(&mut self, walk: &Walk, statement: &Stmt, bases: &Bases) -> Lexed<Outcome> {
        self.budget.spend_bytes(1)?;
        let mut tokens = walk.take_all(statement.redirects.iter().map(|redirect| redirect.span))?;
        let outcome = if let Node::Simple(simple) = &statement.command {
            let spans = [&simple.name].into_iter().chain(&simple.args).map(|word| word.span);
            tokens.extend(walk.take_all(spans.filter(|span| span.start != span.end))?);
            tokens.sort_unstable_by_key(|placed| placed.at);
            self.simple(tokens.iter().copied(), walk.source, bases)?
        } else {
            self.simple(tokens.iter().copied(), walk.source, bases)?;
            self.compound(walk, &statement.command, bases)?
        };
        Ok(match statement.terminator {
            Some(StmtTerminator::Background(_)) => Outcome::at(bases),
            _ if statement.negated => Outcome::at(&outcome.either()),
            _ => outcome,
        })
    }

    fn compound(&mut self, walk: &Walk, node: &Node, bases: &Bases) -> Lexed<Outcome> {
        let compound = match node {
            Node::Binary(_) => return self.chain(walk, node, bases),
            Node::Function(function) => {
                let name =
                    walk.take_all(function.header.entries.iter().map(|entry| entry.word.span))?;
                self.opaque("the function ", &name, walk.source, bases)?;
                // It can be called from anywhere, and at any later point.
                let anywhere = bases.or_anywhere();
                let after = self
                    .deeper(|reader| reader.statement(walk, &function.body, &anywhere))?
                    .either();
                return Ok(Outcome::at(if after == anywhere { bases } else { &after }));
            }
            Node::Compound(compound) => compound,
            _ => return Err(Unreadable::SYNTAX),
        };
        let mut loop_over = |header: Vec<Span>, body| {
            self.opaque("the loop over ", &walk.take_all(header)?, walk.source, bases)?;
            self.repeated(walk, &[body], bases)
        };
        match compound {
            CompoundCommand::For(each) => {
                let (names, words) = (each.targets.iter(), each.words.iter().flatten());
                loop_over(
                    names.map(|name| name.span).chain(words.map(|word| word.span)).collect(),
                    &each.body,
                )
            }
            CompoundCommand::Select(each) => loop_over(
                [each.variable_span]
                    .into_iter()
                    .chain(each.words.iter().map(|word| word.span))
                    .collect(),
                &each.body,
            ),
            CompoundCommand::ArithmeticFor(each) => {
                loop_over(vec![each.left_paren_span], &each.body)
            }
            CompoundCommand::While(each) => {
                self.repeated(walk, &[&each.condition, &each.body], bases)
            }
            CompoundCommand::Until(each) => {
                self.repeated(walk, &[&each.condition, &each.body], bases)
            }
            CompoundCommand::If(choice) => {
                let others =
                    choice.elif_branches.iter().flat_map(|(condition, body)| [condition, body]);
                let branches = [&choice.condition, &choice.then_branch].into_iter().chain(others);
                self.any_of(walk, branches.chain(&choice.else_branch), bases)
            }
            CompoundCommand::Case(choice) => {
                let patterns =
                    choice.cases.iter().flat_map(|case| &case.patterns).map(|pattern| pattern.span);
                let words = walk.take_all([choice.word.span].into_iter().chain(patterns))?;
                let is_plain = |placed: &&Placed| matches!(&placed.token, Token::Word(word) if word.certainty <= Certainty::Glob);
                for expanding in words.into_iter().filter(|placed| !is_plain(placed)) {
                    self.opaque("case ", &[expanding], walk.source, bases)?;
                }
                self.any_of(walk, choice.cases.iter().map(|case| &case.body), bases)
            }
            CompoundCommand::Subshell(body) => {
                self.sequence(walk, body, bases).map(|_| Outcome::at(bases))
            }
            CompoundCommand::BraceGroup(body) => self.sequence(walk, body, bases),
            CompoundCommand::Time(time) => match &time.command {
                Some(timed) => self.deeper(|reader| reader.statement(walk, timed, bases)),
                None => Ok(Outcome::at(bases)),
            },
            CompoundCommand::Coproc(coproc) => {
                self.opaque("coproc ", &walk.take_all(coproc.name_span)?, walk.source, bases)?;
                self.deeper(|reader| reader.statement(walk, &coproc.body, bases))
                    .map(|_| Outcome::at(bases))
            }
            _ => Err(Unreadable::SYNTAX),
        }
    }

    /// `a && b || c | d`, which nests to the left as far as it is long.
    fn chain(&mut self, walk: &Walk, mut node: &Node, bases: &Bases) -> Lexed<Outcome> {
        let mut links = Vec::new();
        while let Node::Binary(binary) = node {
            links.push(binary);
            node = &binary.left.command;
            if binary.left.negated || !binary.left.redirects.is_empty() {
                break;
            }
        }
        let first = links.last().ok_or(Unreadable::SYNTAX)?;
        let mut outcome = self.statement(walk, &first.left, bases)?;
        for link in links.iter().rev() {
            outcome = match link.op {
                BinaryOp::And => {
                    let right = self.statement(walk, &link.right, &outcome.success)?;
                    Outcome { failure: outcome.failure.union(&right.failure), ..right }
                }
                BinaryOp::Or => {
                    let right = self.statement(walk, &link.right, &outcome.failure)?;
                    Outcome { success: outcome.success.union(&right.success), ..right }
                }
                // Some shells run a pipeline's last command in the shell itself.
                BinaryOp::Pipe | BinaryOp::PipeAll => {
                    let start = bases.union(&outcome.either());
                    Outcome::at(&start.union(&self.statement(walk, &link.right, &start)?.either()))
                }
            };
        }
        Ok(outcome)
    }

    /// Bodies of which any may run, in order.
    fn any_of<'b>(
        &mut self,
        walk: &Walk,
        bodies: impl IntoIterator<Item = &'b StmtSeq>,
        bases: &Bases,
    ) -> Lexed<Outcome> {
        let step =
            |bases: Bases, body| Ok(bases.union(&self.sequence(walk, body, &bases)?.either()));
        bodies.into_iter().try_fold(bases.clone(), step).map(|bases| Outcome::at(&bases))
    }

    /// A loop that moves is read again, from wherever it may have moved to.
    fn repeated(&mut self, walk: &Walk, bodies: &[&StmtSeq], bases: &Bases) -> Lexed<Outcome> {
        let before = self.parts.len();
        let once = self.any_of(walk, bodies.iter().copied(), bases)?;
        if once.success == *bases {
            return Ok(once);
        }
        self.parts.truncate(before);
        self.any_of(walk, bodies.iter().copied(), &once.success.or_anywhere())
    }

    /// One command with its assignments and redirections.
    fn simple<'t>(
        &mut self,
        tokens: impl ExactSizeIterator<Item = &'t Placed> + Clone,
        source: &str,
        bases: &Bases,
    ) -> Lexed<Outcome> {
        self.budget.spend_bytes(tokens.len())?;
        let (mut assignments, mut words, mut input) =
            (Vec::new(), Vec::with_capacity(tokens.len()), None);
        for placed in tokens.clone() {
            match &placed.token {
                Token::Redirect(redirect) => {
                    input = Some(redirect).filter(|r| r.is_standard_input).or(input)
                }
                Token::Word(word) if word.assigns && words.is_empty() => {
                    assignments.push(word.without_scripts())
                }
                Token::Word(word) => words.push(word.without_scripts()),
                Token::Test(_) if words.is_empty() => self.opaque("", &[placed], source, bases)?,
                Token::Test(_) => return Err(Unreadable::SYNTAX),
            }
        }
        let is_word = |placed: &&Placed| matches!(placed.token, Token::Word(_));
        let shown = written(source, tokens.clone().filter(is_word));
        if words.first().is_some_and(Word::is_syntax) {
            return Err(Unreadable::SYNTAX);
        }
        let outcome = self.run(assignments, words, input, shown, bases);
        for placed in tokens {
            match &placed.token {
                Token::Word(word) => self.substitutions(word, source, bases)?,
                Token::Redirect(redirect) => {
                    self.redirection(redirect, written(source, [placed]), bases);
                    self.substitutions(&redirect.target, source, bases)?;
                }
                Token::Test(_) => {}
            }
        }
        Ok(outcome)
    }

    fn substitutions(&mut self, word: &Word, source: &str, bases: &Bases) -> Lexed<()> {
        word.scripts.iter().try_for_each(|script| self.script(script, source, bases).map(drop))
    }

    /// Something that can set a variable or run text without being a command.
    fn opaque(
        &mut self,
        label: &str,
        tokens: &[&Placed],
        source: &str,
        bases: &Bases,
    ) -> Lexed<()> {
        let words = tokens.iter().flat_map(|placed| match &placed.token {
            Token::Word(word) => std::slice::from_ref(word),
            Token::Test(words) => words,
            Token::Redirect(_) => &[],
        });
        let shown = format!("{label}{}", written(source, tokens.iter().copied()));
        let values = words.clone().map(Word::without_scripts).collect();
        self.push_opaque(shown.trim_end(), values, bases);
        words.into_iter().try_for_each(|word| self.substitutions(word, source, bases))
    }

    fn redirection(&mut self, redirect: &Redirect, shown: &str, bases: &Bases) {
        let Redirect { direction, target, .. } = redirect;
        let is_descriptor = |text: &str| {
            let number = text.strip_suffix('-').unwrap_or(text);
            !text.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_pipe = !target.scripts.is_empty() && target.text == "/dev/fd/63";
        let expands = *direction == Direction::Text && target.certainty > Certainty::Shape;
        if redirect.sets_variable || is_pipe || expands {
            self.push_opaque(shown, Vec::new(), bases);
        }
        let kinds: &[Kind] = match (direction, target.exact()) {
            (Direction::Text, _) | (_, Some("/dev/null" | "/dev/stdout" | "/dev/stderr")) => &[],
            (Direction::Duplicate, Some(text)) if is_descriptor(text) => &[],
            _ if is_pipe => &[],
            (Direction::Read, _) => &[Kind::Read],
            (Direction::Write | Direction::Duplicate, _) => &[Kind::Write],
            (Direction::ReadWrite, _) => &[Kind::Read, Kind::Write],
        };
        for kind in kinds {
            let path = Rc::new(FilePath::of_word(target, bases, self.place));
            self.parts
                .push(Part::new(Subject::File { kind: *kind, path, is_redirection: true }, shown));
        }
    }
}

//! Runs a Jinja template from a stranger within bounds of time and memory.
//!
//! MiniJinja's fuel pays for each step and each byte that is made. But a list holds its items by
//! reference, so `[x, x]` doubles a value for next to nothing, and printing or comparing the result
//! is a single step. So each value is weighed as it is made, with everything that it refers to.

use minijinja::machinery::{self, Instruction, Instructions, Token};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, State, Value};
use tenrun_graph::{Error, ErrorKind, Result, invalid};
use tenrun_tensor::{Budget, Interrupt};

/// A step takes one fuel, and so do about this many bytes that a template makes.
const BYTES_PER_FUEL: usize = 64;
/// The share of those bytes that one value may weigh, and the weight of an item in a list.
const WEIGHT_PER_FUEL: usize = 16;
const ITEM_WEIGHT: usize = 32;
const LONGEST_TAG: usize = 1000;
const MOST_BRANCHES: usize = 300;
const DEEPEST_VALUE: usize = 32;
/// Slices of slices are lazy, and can nest deeper with every few steps.
const STACK_PER_FUEL: usize = 256;

/// Filters that no template can name.
const WEIGH: &str = "#weigh";
const WEIGH_TO_STORE: &str = "#store";

pub fn render(
    mut environment: Environment<'static>,
    source: &str,
    variables: Value,
    fuel: usize,
) -> Result<String> {
    Budget::check(fuel * BYTES_PER_FUEL)?;
    let heaviest = fuel * WEIGHT_PER_FUEL;
    environment.set_fuel(Some(fuel as u64));
    environment.add_filter(WEIGH, move |value: Value| weigh(&value, 0, heaviest).map(|_| value));
    environment.add_filter(WEIGH_TO_STORE, move |state: &State, value: Value| {
        state.consume_fuel((weigh(&value, 1, heaviest)? / BYTES_PER_FUEL) as u64).map(|()| value)
    });
    let interrupt = Interrupt::current().unwrap_or_default();
    let run = || interrupt.scope(|| run(&environment, source, variables).map_err(explain));
    let thread = std::thread::Builder::new().stack_size((4 << 20) + fuel * STACK_PER_FUEL);
    let outcome = std::thread::scope(|scope| thread.spawn_scoped(scope, run).map(|it| it.join()));
    let outcome = outcome.map_err(|cause| {
        Error::new(ErrorKind::Io, format_args!("cannot start a thread: {cause}"))
    })?;
    Interrupt::check()?;
    outcome.map_err(|_| invalid!("the chat template failed"))?
}

fn run<'a>(
    environment: &'a Environment<'a>,
    source: &'a str,
    variables: Value,
) -> Result<String, minijinja::Error> {
    require_short_chains(environment, source)?;
    let mut compiler = machinery::CodeGenerator::new("the template", source);
    compiler.compile_stmt(&machinery::parse(source, "the template", environment.syntax().clone())?);
    let ((mut program, blocks), mut text) = (compiler.finish(), String::new());
    add_weighing(&mut program);
    let output = &mut machinery::make_string_output(&mut text);
    machinery::eval(environment, &program, variables, &blocks, output, AutoEscape::None)?;
    Ok(text)
}

/// The compiler recurses once for each link of a chain, be it `a + b + c` or one of `elif`s.
fn require_short_chains(environment: &Environment, source: &str) -> Result<(), minijinja::Error> {
    let (mut in_tag, mut branches) = (0, 0);
    for token in machinery::tokenize(source, false, environment.syntax().clone()) {
        match token?.0 {
            Token::BlockStart | Token::VariableStart => in_tag = 0,
            Token::Ident("elif") => branches += 1,
            _ => in_tag += 1,
        }
        if in_tag > LONGEST_TAG || branches > MOST_BRANCHES {
            let problem =
                format!("it has a tag of over {LONGEST_TAG} parts, or over {MOST_BRANCHES} elifs");
            return Err(minijinja::Error::new(minijinja::ErrorKind::SyntaxError, problem));
        }
    }
    Ok(())
}

/// Sends each step that can make or compare a large value on a detour after the program's end, so
/// that no other step moves.
fn add_weighing(program: &mut Instructions) {
    use Instruction::*;

    let filter = |name| ApplyFilter(name, Some(1), !0);
    let end = program.add(Jump(u32::MAX));
    for at in 0..end {
        let Some(step) = program.get(at).cloned() else { continue };
        let detour = match step {
            SetAttr(_) => vec![Swap, filter(WEIGH_TO_STORE), Swap, step],
            BuildList(_)
            | BuildTuple(_)
            | BuildMap(_)
            | Add
            | Mul
            | ApplyFilter(..)
            | CallFunction(..)
            | CallMethod(..)
            | CallObject(_)
            | PerformTest(..)
            | Eq
            | Ne
            | Gt
            | Gte
            | Lt
            | Lte
            | In
            | CompareAndPreserve(_)
            | GetItem => vec![step, filter(WEIGH)],
            LoadConst(ref value) if value.as_object().is_some() && !value.is_kwargs() => {
                vec![step, filter(WEIGH)]
            }
            _ => continue,
        };
        let line = program.get_line(at).unwrap_or(0) as u16;
        let places = Vec::from_iter(
            detour.into_iter().chain([Jump(at + 1)]).map(|it| program.add_with_line(it, line)),
        );
        program.get_mut(at).into_iter().for_each(|step| *step = Jump(places[0]));
    }
}

/// About the bytes that `value` would take if it shared nothing. It fails once that is over `most`.
fn weigh(value: &Value, depth: usize, most: usize) -> Result<usize, minijinja::Error> {
    // What can change after it was weighed may not be inside anything.
    let can_change = value.as_object().is_some_and(|it| {
        ["::Namespace", "::Loop"].iter().any(|end| it.type_name().ends_with(end))
    });
    if depth > DEEPEST_VALUE || depth > 0 && can_change || depth == 0 && Interrupt::check().is_err()
    {
        return Err(minijinja::ErrorKind::OutOfFuel.into());
    }
    let mut weight = ITEM_WEIGHT + value.as_bytes().map_or(0, <[u8]>::len);
    for item in value.as_object().and_then(|it| it.try_iter()).into_iter().flatten() {
        let entry = (value.kind() == ValueKind::Map).then(|| value.get_item(&item)).transpose()?;
        for part in entry.iter().chain([&item]) {
            weight += weigh(part, depth + 1, most.saturating_sub(weight))?;
        }
    }
    if weight <= most { Ok(weight) } else { Err(minijinja::ErrorKind::OutOfFuel.into()) }
}

fn explain(error: minijinja::Error) -> Error {
    match error.kind() {
        minijinja::ErrorKind::OutOfFuel => Error::new(
            ErrorKind::Limit,
            "the chat template takes far more time or memory than one should",
        ),
        _ => invalid!("the chat template failed: {:.500}", error.to_string()),
    }
}

//! Writes a recipe out as WGSL.
//!
//! An input `x` gets these functions. They take the position of an element, a word or a quad.
//!
//! | Function | Gives |
//! |---|---|
//! | `x(at)` | the element as a number: `f32` for floats, `Long` for `int64`, and otherwise `i32` |
//! | `x_bits(at)` | the element's bits |
//! | `x_word(at)`, `x_words(at)` | one word of the buffer, or four |
//! | `x_quad(at)` | four floats, if the elements are floats |
//!
//! `Long` is `vec2<u32>`, the low word first.
//!
//! Code that is written out many times joins conditions with `&`. Each `&&` is a branch, and Chromium's
//! software GPU runs out of memory compiling a few dozen in a row.

use std::fmt::Write;

use tenrun_tensor::DType;

use super::{Declaration, Recipe};

/// Ends the first line of a loop over `0..CONSTANT` that is to be written out.
const UNROLL: &str = " { // unrolled";

impl Recipe {
    pub(super) fn text(&self) -> String {
        let (mut fields, mut body, mut binding) = (String::new(), String::new(), 0);
        let mut buffer = |access: &str, name: &str, kind: &str| {
            binding += 1;
            format!("@group(0) @binding({binding}) var<storage, {access}> {name}: {kind};\n")
        };
        for declaration in &self.declarations {
            body += &match *declaration {
                Declaration::Source(source) => self.unrolled(source.text),
                Declaration::Generated(ref text) => text.to_string(),
                Declaration::Flag(name, value) => format!("const {name} = {value};\n"),
                Declaration::Choice(name, value) => format!("const {name} = {value}u;\n"),
                Declaration::Parameter(name, kind) => {
                    _ = writeln!(fields, "    {name}: {kind},");
                    continue;
                }
                Declaration::Input { name, dtype, is_immediate: true } => {
                    let words = format!("fn {name}_words(at: u32) -> vec4<u32> {{ return p.{name}.xyxy; }}
                        fn {name}_word(at: u32) -> u32 {{ return select(p.{name}.x, p.{name}.y, at == 1u); }}\n");
                    words + &readers(name, dtype)
                }
                Declaration::Input { name, dtype, is_immediate: false } => {
                    let words = format!("fn {name}_words(at: u32) -> vec4<u32> {{ return {name}_data[at]; }}
                        fn {name}_word(at: u32) -> u32 {{ return {name}_data[at / 4u][at % 4u]; }}\n");
                    buffer("read", &format!("{name}_data"), "array<vec4<u32>>")
                        + &words
                        + &readers(name, dtype)
                }
                Declaration::Output(name, element) => {
                    buffer("read_write", name, &format!("array<{element}>"))
                }
                Declaration::Fault => buffer("read_write", "fault", "array<atomic<u32>, 4>"),
            };
        }
        // A browser demands these, and naga refuses them.
        if cfg!(target_family = "wasm") && body.contains("subgroupAdd") {
            body += "\nenable subgroups; diagnostic(off, subgroup_uniformity);";
        }
        // Such a line must come before all declarations.
        let (enabling, rest): (Vec<_>, Vec<_>) =
            body.lines().partition(|it| it.starts_with("enable "));
        let (enabling, rest) = (enabling.join("\n"), rest.join("\n"));
        format!(
            "{enabling}\nstruct Parameters {{\n{fields}}}\n@group(0) @binding(0) var<uniform> p: Parameters;\n{rest}"
        )
    }

    /// For each buffer after the parameters, whether the shader only reads it.
    pub(super) fn buffers(&self) -> impl Iterator<Item = bool> {
        self.declarations.iter().filter_map(|declaration| match declaration {
            Declaration::Input { is_immediate: false, .. } => Some(true),
            Declaration::Output(..) | Declaration::Fault => Some(false),
            _ => None,
        })
    }

    /// Writes the marked loops out. An array stays in registers only if all its indices are
    /// constants, and not every driver unrolls a loop by itself.
    fn unrolled(&self, text: &str) -> String {
        let Some((before, after)) = text.split_once(UNROLL) else { return text.into() };
        let (before, header) = before.rsplit_once('\n').expect("a loop is inside a function");
        let indent = &header[..header.len() - header.trim_start().len()];
        let (body, after) =
            after.split_once(&format!("\n{indent}}}")).expect("a loop ends at its own indent");
        let condition = header.split(';').nth(1).and_then(|it| it.trim().split_once(" < "));
        let (counter, bound) = condition.expect("an unrolled loop counts up to a bound");
        let declared = self.declarations.iter().find_map(|declaration| match *declaration {
            Declaration::Choice(name, value) => (name == bound).then_some(value),
            _ => None,
        });
        let count =
            declared.or_else(|| bound.strip_suffix('u')?.parse().ok()).expect("the bound is known");
        let body = self.unrolled(body);
        let turns = String::from_iter(
            (0..count).map(|at| format!("\n{{ const {counter} = {at}u;{body}\n}}")),
        );
        format!("{before}{turns}{}", self.unrolled(after))
    }
}

fn readers(name: &str, dtype: DType) -> String {
    let bits = match dtype.size() {
        Some(1) => format!("Bits(extractBits({name}_word(at / 4u), at % 4u * 8u, 8u), 0u)"),
        Some(2) => format!("Bits(extractBits({name}_word(at / 2u), at % 2u * 16u, 16u), 0u)"),
        Some(4) => format!("Bits({name}_word(at), 0u)"),
        _ => format!("Bits({name}_word(2u * at), {name}_word(2u * at + 1u))"),
    };
    let mut text = format!("fn {name}_bits(at: u32) -> Bits {{ return {bits}; }}\n");
    if let Some(kind) = crate::formula::number_type(dtype) {
        _ = writeln!(
            text,
            "fn {name}(at: u32) -> {kind} {{ return from_{dtype}({name}_bits(at)); }}"
        );
    }
    let quad = match dtype {
        DType::F32 => format!("bitcast<vec4<f32>>({name}_words(at))"),
        DType::F16 | DType::BF16 => {
            format!("quad_of_{dtype}({name}_word(2u * at), {name}_word(2u * at + 1u))")
        }
        _ => return text,
    };
    text + &format!("fn {name}_quad(at: u32) -> vec4<f32> {{ return {quad}; }}\n")
}

//! `tenrun-js-bindings BUILD.wasm FOLDER NAME` runs wasm-bindgen, in the version that the build has,
//! and writes `NAME.wasm` and `NAME.js`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use walrus::ir::{AtomicWait, Call, Instr, InstrLocId, Value, VisitorMut, dfs_pre_order_mut};
use walrus::{ConstExpr, FunctionBuilder, FunctionId, GlobalId, Module, ValType};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [build, folder, name] = &arguments[..] else { bail!("give BUILD.wasm FOLDER NAME") };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(build).no_modules(true)?.omit_default_module_path(true);
    bindgen.remove_name_section(true).remove_producers_section(true);
    let mut output = bindgen.generate_output()?;
    let_only_workers_wait(output.wasm_mut());

    let path = Path::new(folder).join(name);
    fs::write(path.with_extension("wasm"), output.wasm_mut().emit_wasm())?;
    // The bindings keep their instance in a variable, so each model needs a copy of them.
    let factory =
        format!("export default function () {{\n{}\nreturn wasm_bindgen;\n}}\n", output.js());
    Ok(fs::write(path.with_extension("js"), factory)?)
}

/// A page's own thread traps where it would wait, as it does when it meets a lock that a worker holds.
/// So each wait ends at once, as Rust's locks allow, unless the instance has set the global `may_wait`.
fn let_only_workers_wait(module: &mut Module) {
    let originals = Vec::from_iter(module.funcs.iter_local().map(|it| it.0));
    let may_wait =
        module.globals.add_local(ValType::I32, true, false, ConstExpr::Value(Value::I32(0)));
    module.exports.add("may_wait", may_wait);
    let mut waits = HashMap::new();
    for_each_instruction(module, &originals, |instruction| {
        if let Instr::AtomicWait(wait) = instruction {
            waits.insert(wait.arg.offset, wait.clone());
        }
    });
    let guarded = waits.into_iter().map(|(offset, wait)| (offset, guard(module, wait, may_wait)));
    let guarded = HashMap::<_, _>::from_iter(guarded);
    for_each_instruction(module, &originals, |instruction| {
        if let Instr::AtomicWait(wait) = instruction {
            *instruction = Call { func: guarded[&wait.arg.offset] }.into();
        }
    });
}

fn guard(module: &mut Module, wait: AtomicWait, may_wait: GlobalId) -> FunctionId {
    const VALUE_DIFFERED: i32 = 1;
    assert!(!wait.sixty_four, "Rust waits on 32 bits");
    let types = [ValType::I32, ValType::I32, ValType::I64];
    let parameters = types.map(|it| module.locals.add(it));
    let mut function = FunctionBuilder::new(&mut module.types, &types, &[ValType::I32]);
    function.func_body().global_get(may_wait).if_else(
        ValType::I32,
        |then| _ = parameters.iter().fold(then, |code, &it| code.local_get(it)).instr(wait),
        |otherwise| _ = otherwise.i32_const(VALUE_DIFFERED),
    );
    function.finish(parameters.into(), &mut module.funcs)
}

fn for_each_instruction(
    module: &mut Module,
    functions: &[FunctionId],
    change: impl FnMut(&mut Instr),
) {
    struct Visitor<F>(F);

    impl<F: FnMut(&mut Instr)> VisitorMut for Visitor<F> {
        fn visit_instr_mut(&mut self, instruction: &mut Instr, _: &mut InstrLocId) {
            self.0(instruction);
        }
    }

    let mut visitor = Visitor(change);
    for &function in functions {
        let function = module.funcs.get_mut(function).kind.unwrap_local_mut();
        dfs_pre_order_mut(&mut visitor, function, function.entry_block());
    }
}

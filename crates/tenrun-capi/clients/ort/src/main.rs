//! Prints what some models answer through the `ort` crate. It runs in the folder of the fixtures.

use ort::environment::Environment;
use ort::memory::Allocator;
use ort::session::builder::GraphOptimizationLevel;
use ort::session::{RunOptions, Session};
use ort::value::{DynMapValueType, Map, Sequence, Tensor, TensorRef, TensorValueType};
use ort::{Result, inputs};

fn main() -> Result<()> {
    #[cfg(feature = "linked")]
    ort::set_api(tenrun_capi::api());
    eprintln!("{}", ort::info());

    let environment = ort::init().build()?;
    [digits, strings, lists, maps, binding, failures].iter().try_for_each(|it| it(&environment))
}

fn open(environment: &Environment, path: &str) -> Result<Session> {
    let session = Session::builder(environment)?
        .with_optimization_level(GraphOptimizationLevel::Level3)?
        .with_intra_threads(2)?
        .commit_from_file(path)?;
    for port in session.inputs().iter().chain(session.outputs()) {
        println!("{}: {}", port.name(), port.dtype());
    }
    Ok(session)
}

fn digits(environment: &Environment) -> Result<()> {
    let mut session = open(environment, "digits/digits.onnx")?;
    let pixels = Vec::from_iter((0..128).map(|at| (at * 37 % 256) as f32));
    let outputs = session.run(inputs![TensorRef::from_array_view(([2, 8, 8, 1], &pixels[..]))?])?;
    println!("{:?}", outputs[0].try_extract_tensor::<f32>()?);
    Ok(())
}

fn strings(environment: &Environment) -> Result<()> {
    let mut session = open(environment, "scoring/echo.onnx")?;
    let words = Tensor::from_string_array(([3], &["", "naïve", "two words"][..]))?;
    println!("{:?}", session.run(inputs![words])?[0].try_extract_strings()?);
    Ok(())
}

fn lists(environment: &Environment) -> Result<()> {
    let mut session = open(environment, "values/lists.onnx")?;
    let metadata = session.metadata()?;
    println!("{:?}", (metadata.producer(), metadata.version(), metadata.custom("colour")));
    drop(metadata);

    // `ort` would free a vector's memory while ONNX Runtime's sequence still points to it.
    let part = |values: &[f32]| {
        let mut tensor = Tensor::<f32>::new(&Allocator::default(), [values.len()])?;
        tensor.extract_tensor_mut().1.copy_from_slice(values);
        Result::<_>::Ok(tensor)
    };
    let parts = [part(&[1.0])?, part(&[2.0, 3.0])?];
    let outputs = session.run(inputs![Sequence::new(parts)?])?;
    for part in outputs["longer"].try_extract_sequence::<TensorValueType<f32>>()? {
        println!("{:?}", part.extract_tensor());
    }
    Ok(())
}

fn maps(environment: &Environment) -> Result<()> {
    let mut session = open(environment, "values/counts.onnx")?;
    let words = Map::<String, f32>::new([("c".to_owned(), 3.0), ("a".to_owned(), 1.0)])?;
    let outputs = session.run(inputs![words])?;
    for row in outputs["named"].try_extract_sequence::<DynMapValueType>()? {
        println!("{:?}", row.try_extract_key_values::<String, f32>()?);
    }
    Ok(())
}

fn binding(environment: &Environment) -> Result<()> {
    let bytes = std::fs::read("values/scaled.onnx").expect("the fixture is there");
    let mut session = Session::builder(environment)?.commit_from_memory(&bytes)?;
    let mut binding = session.create_binding()?;
    binding.bind_output("y", Tensor::<f32>::new(session.allocator(), [2usize])?)?;
    binding.bind_output_to_device("table", session.allocator().memory_info())?;
    for x in [1f32, 10.0] {
        binding.bind_input("x", &Tensor::from_array(([2], vec![x, -x]))?)?;
        for (name, value) in session.run_binding(&binding)?.iter() {
            println!("{name}: {:?}", value.try_extract_tensor::<f32>()?);
        }
    }
    Ok(())
}

/// The messages differ, so it prints the codes.
fn failures(environment: &Environment) -> Result<()> {
    let mut session = open(environment, "values/turns.onnx")?;
    let x = Tensor::from_array(([1], vec![1f32]))?;
    println!("{:?}", session.run(inputs![&x, &x]).err().map(|it| it.code()));

    let (count, options) = (Tensor::from_array(([1], vec![i64::MAX]))?, RunOptions::new()?);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            options.terminate()
        });
        session.run_with_options(inputs![&count, &x], &options).err().map(|it| it.code())
    });
    println!("{outcome:?}");

    let damaged = Session::builder(environment)?.commit_from_memory(b"\x08\x07\x3a\x7f");
    println!("{:?}", damaged.err().map(|it| it.code()));
    Ok(())
}

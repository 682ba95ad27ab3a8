//! Parquet and Arrow. `fixtures/tables/make.py` has the rows of the files that other programs wrote.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::{ArrayRef, BinaryArray, Float64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;

use super::*;

const FILES: [&str; 9] = [
    "snappy.parquet",
    "gzip.parquet",
    "zstd.parquet",
    "lz4.parquet",
    "polars.parquet",
    "lz4.feather",
    "zstd.arrow",
    "stream.arrows",
    "polars.arrow",
];

fn parquet(columns: Vec<(&str, ArrayRef)>, group: usize) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let settings = WriterProperties::builder().set_max_row_group_row_count(Some(group)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(settings)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// Some of the usual rows, with the columns in the order of the letters.
fn numbers(rows: std::ops::Range<usize>, order: &str) -> Vec<(&str, ArrayRef)> {
    let column = |at: usize| {
        let own = usize::from(order.as_bytes()[at] - b'a');
        let values = rows.clone().map(|number| f64::from(row(number)[own]));
        (&order[at..=at], Arc::new(Float64Array::from_iter_values(values)) as ArrayRef)
    };
    (0..order.len()).map(column).collect()
}

/// Reads an output with the Parquet and Arrow libraries' own readers.
pub fn read_table(folder: &Folder, name: &str) -> RecordBatch {
    use arrow_array::RecordBatchReader;

    let file = fs::File::open(folder.path(name)).unwrap();
    let reader: Box<dyn RecordBatchReader> = match name.rsplit('.').next().unwrap() {
        "parquet" => {
            Box::new(ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap())
        }
        "arrow" => Box::new(arrow_ipc::reader::FileReader::try_new(file, None).unwrap()),
        _ => Box::new(arrow_ipc::reader::StreamReader::try_new(file, None).unwrap()),
    };
    let (schema, batches) = (reader.schema(), Vec::from_iter(reader.map(Result::unwrap)));
    arrow_select::concat::concat_batches(&schema, &batches).unwrap()
}

fn lists(column: &ArrayRef) -> Vec<Vec<f32>> {
    let rows = column.as_list::<i32>().iter().flatten();
    rows.map(|row| row.as_primitive::<Float32Type>().values().to_vec()).collect()
}

#[test]
fn every_writer_and_compression_gives_the_same_rows_whole_and_in_shards() {
    let folder = Folder::new();
    for file in FILES {
        for features in ["a,b,c", "list", "fixed"] {
            assert_eq!(
                folder.score(&format!("linear.onnx {file} --map x={features}")),
                expected(12),
                "{file}"
            );
        }
        let call = |shard| format!("linear.onnx {file} --map x=list --shard {shard}/3");
        let shards = Vec::from_iter((0..3).map(|shard| folder.score(&call(shard))));
        assert_eq!(shards.concat(), expected(12), "{file}");
        assert_eq!(shards[0].lines().count(), if file.starts_with("polars") { 12 } else { 5 });

        let rows =
            folder.score(&format!("tokens.onnx {file} --map ids=tokens --keep id,b,gaps,time"));
        let second = r#"{"id":"r1","b":"0.50","gaps":null,"time":"2024-02-29T23:30:00Z","each":[10.0,10.0],"mean":10.0}"#;
        assert_eq!(rows.lines().nth(1), Some(second), "{file}");
    }
    for file in ["stream.arrows", "lz4.feather"].into_iter().filter(|_| cfg!(unix)) {
        let call = "linear.onnx --input-format arrow --map x=list";
        assert_eq!(folder.run(call, &folder.read(file)).1, expected(12), "{file}");
    }
    folder.refuse("linear.onnx brotli.parquet --map x=list", "compressed with Brotli");
    folder.refuse("linear.onnx rows.csv --input-format parquet", "this is no Parquet file");
    folder.refuse("linear.onnx rows.csv --input-format arrow", "this is no Arrow file");
    folder.refuse(
        "linear.onnx snappy.parquet --map x=a,c,time",
        "column \"time\": it holds Timestamp",
    );
}

#[test]
fn a_null_is_nan_for_a_float_and_an_error_for_an_integer() {
    let folder = Folder::new();
    let (_, rows, errors) =
        folder.run("pair.onnx zstd.parquet --map unit_price=gaps --map count=a", b"");
    assert!(rows.starts_with("{\"cost\":0.0}\n{\"cost\":null}\n{\"cost\":4.0}\n"), "{rows}");
    assert!(errors.contains("read 3 missing values"), "{errors}");

    let call = "pair.onnx zstd.parquet --map unit_price=b --map count=gaps";
    folder.refuse(call, "zstd.parquet, row 1: column \"gaps\": the value is missing");
    folder.score(&format!("{call} --on-error skip --keep gaps -o out.parquet"));
    let kept = read_table(&folder, "out.parquet");
    assert_eq!(kept["gaps"].as_primitive::<Int64Type>().values(), &[0, 2, 3, 4, 6, 7, 8, 10, 11]);
    assert_eq!(kept["cost"].as_primitive::<Float32Type>().value(8), 5.5);
}

#[test]
fn kept_columns_keep_their_types_and_nulls_in_each_columnar_output() {
    let folder = Folder::new();
    let data = read_table(&folder, "snappy.parquet");
    for output in ["out.parquet", "out.arrow", "out.arrows"] {
        folder.score(&format!(
            "tokens.onnx snappy.parquet --map ids=tokens --keep id,b,gaps,time,list -o {output}"
        ));
        let table = read_table(&folder, output);
        for name in ["b", "gaps", "time", "list"] {
            assert_eq!(&table[name], &data[name], "{output} {name}");
        }
        assert_eq!(table["id"].as_string::<i32>().value(4), "r1");
        let wanted = (0..12).map(|row| vec![(row % 5 * 10) as f32; 1 + row % 2]);
        assert_eq!(lists(&table["each"]), Vec::from_iter(wanted));
    }
}

#[test]
fn times_in_seconds_and_extension_types_survive_in_parquet() {
    use arrow_array::{TimestampMillisecondArray, TimestampSecondArray};

    let folder = Folder::new();
    let mut columns = numbers(0..1, "abc");
    columns.push(("time", Arc::new(TimestampSecondArray::from(vec![7]))));
    let plain = RecordBatch::try_from_iter(columns).unwrap();
    let note = [("ARROW:extension:name".to_owned(), "price".to_owned())];
    let mut fields = plain.schema().fields().to_vec();
    fields[0] = (*fields[0]).clone().with_metadata(std::collections::HashMap::from(note)).into();
    let schema = Arc::new(arrow_schema::Schema::new(fields));
    let mut writer = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &schema).unwrap();
    writer.write(&plain.with_schema(schema).unwrap()).unwrap();
    folder.write("a.arrow", writer.into_inner().unwrap());

    folder.score("linear.onnx a.arrow --map x=a,b,c --keep a,time -o out.parquet");
    let table = read_table(&folder, "out.parquet");
    assert_eq!(table.schema().field(0).extension_type_name(), Some("price"));
    assert_eq!(table["time"].as_primitive(), &TimestampMillisecondArray::from(vec![7000]));
}

#[test]
fn any_data_can_be_written_as_parquet() {
    let folder = Folder::new();
    let lines = "{\"id\":\"=u\",\"n\":1,\"x\":[0.25,0.75]}\n{\"id\":null,\"n\":null,\"x\":[1,0]}";
    folder.score_text("classes.onnx --keep id,n,x -o out.parquet", "a.jsonl", lines);
    let table = read_table(&folder, "out.parquet");
    assert_eq!(table["id"].as_string::<i32>(), &StringArray::from(vec![Some("=u"), None]));
    assert_eq!(Vec::from_iter(table["n"].as_primitive::<Int64Type>()), [Some(1), None]);
    assert_eq!(
        table["odds"].as_struct()["yes"].as_primitive::<Float32Type>().values(),
        &[0.75, 0.0]
    );

    let streamed =
        folder.command("classes.onnx a.jsonl --keep id,n,x --output-format parquet").output();
    assert!(streamed.unwrap().stdout == folder.read("out.parquet"));
    folder.score_text("linear.onnx -o out.parquet", "a.jsonl", "");
    assert_eq!(read_table(&folder, "out.parquet").num_rows(), 0);
}

#[test]
fn an_empty_shard_has_the_columns_of_the_others() {
    let folder = Folder::new();
    let tables = [0, 1].map(|shard| {
        folder.score(&format!(
            "linear.onnx polars.parquet --map x=list --keep a --shard {shard}/2 -o out.parquet"
        ));
        read_table(&folder, "out.parquet")
    });
    assert_eq!((tables[0].num_rows(), tables[1].num_rows()), (12, 0));
    assert_eq!(tables[0].schema(), tables[1].schema());
}

#[test]
fn a_folder_of_parts_is_one_table() {
    let folder = Folder::new();
    let mut indexed = numbers(0..3000, "abc");
    indexed.push(("__index_level_0__", indexed[0].1.clone()));
    folder.write("t/part.1.parquet", parquet(indexed, 700));
    folder.write("t/part.2.parquet", parquet(numbers(3000..3000, "b"), 700));
    folder.write("t/part.10.snappy.parquet", parquet(numbers(3000..5000, "cab"), 700));
    for other in ["_SUCCESS", ".part.1.parquet.crc", "_temporary/0/part.3.parquet"] {
        folder.write(&format!("t/{other}"), "");
    }
    assert!(folder.score("linear.onnx t") == expected(5000));
    let shards = (0..4).map(|shard| folder.score(&format!("linear.onnx t --shard {shard}/4")));
    assert!(String::from_iter(shards) == expected(5000));

    folder.write("t/part.11.parquet", parquet(numbers(0..1, "ab"), 700));
    folder.refuse(
        "linear.onnx t",
        "part.11.parquet: its columns differ from the first file's: it lacks \"c\"",
    );
    folder.write("t/_delta_log/0.json", "");
    folder.refuse("linear.onnx t", "Delta table");
}

#[test]
fn only_the_needed_columns_are_read() {
    let folder = Folder::new();
    let mut columns = numbers(0..10, "abc");
    columns.insert(0, ("notes", Arc::new(StringArray::from(vec!["unread"; 10]))));
    let mut file = parquet(columns, 10);
    file[4..30].fill(0xff);
    assert_eq!(folder.score_text("linear.onnx --map x=a,b,c", "a.parquet", file), expected(10));
    folder.refuse("linear.onnx a.parquet --keep notes", "a.parquet: the data is damaged");
}

#[test]
fn pictures_come_from_a_column_of_bytes() {
    let folder = Folder::new();
    let png = folder.read("seven.png");
    let file = parquet(vec![("image", Arc::new(BinaryArray::from(vec![&png[..]])))], 1);
    assert_eq!(
        folder.score_text("digits.onnx", "a.parquet", file),
        folder.score("digits.onnx seven.png")
    );
}

#[test]
fn a_job_resumes_once_a_row_is_mended_but_not_once_a_scored_one_has_changed() {
    let folder = Folder::new();
    let save = |first: f64, last: f64, group: usize| {
        let mut columns = numbers(0..5000, "bc");
        let values = (1..4999).map(f64::from);
        columns.insert(
            0,
            (
                "a",
                Arc::new(Float64Array::from_iter_values(
                    [first].into_iter().chain(values).chain([last]),
                )),
            ),
        );
        folder.write("a.parquet", parquet(columns, group));
    };
    save(0.0, 1e99, 5000);
    folder.refuse("linear.onnx a.parquet -o out.parquet", "row 4999: column \"a\"");
    save(0.5, 4999.0, 5000);
    folder.refuse("linear.onnx a.parquet -o out.parquet --resume", "the data has changed");
    save(0.0, 4999.0, 900);
    let errors = folder.run("linear.onnx a.parquet -o out.parquet --resume", b"").2;
    assert!(errors.contains("4096 of them before resuming"), "{errors}");
    let wanted = (0..5000).map(row).map(|[a, b, c]| vec![a + b + c, 2.0 * c]);
    assert!(lists(&read_table(&folder, "out.parquet")["y"]) == Vec::from_iter(wanted));
}

#[test]
fn damage_gives_an_error_or_rows_but_no_panic() {
    let folder = Folder::new();
    let model = tenrun::Model::open(folder.path("linear.onnx")).unwrap();
    for name in ["snappy.parquet", "zstd.parquet", "lz4.feather", "stream.arrows"] {
        let (sound, mut refusals) = (folder.read(name), 0);
        for at in (0..sound.len()).step_by(11) {
            let mut damaged = sound.clone();
            damaged[at] ^= [0xff, 0x40, 0x01][at % 3];
            damaged.truncate(if at % 7 == 0 { at } else { sound.len() });
            folder.write(name, damaged);
            let mut job = tenrun::score::Job::new(model.clone(), [folder.path(name)]);
            job.options.map.push(("x".into(), vec!["list".into()]));
            ["id", "b", "time"].into_iter().for_each(|column| job.keep(column));
            if let Err(error) = job.write(std::io::sink(), drop) {
                assert!(!error.to_string().contains("panicked"), "{name}, byte {at}: {error}");
                refusals += 1;
            }
        }
        assert!(refusals > sound.len() / 77, "{name}: {refusals}");
    }
}

use serde_json::json;
use tenrun_text::{ErrorKind, Generator, Message, Result};

use crate::generating::{Case, llama};
use crate::{Copy, assert_refused, expected};

fn prompt(generator: &mut Generator, text: &str) -> Result<Vec<u32>> {
    Ok(generator.generate(text, &Default::default())?.prompt_tokens().to_vec())
}

fn rendered(template: &str) -> Result<Vec<u32>> {
    prompt(
        &mut Generator::open(Copy::of("llama").with("chat_template.jinja", template)).unwrap(),
        " a<b ",
    )
}

#[test]
fn a_template_is_found_in_each_of_its_places() {
    let case: Case = expected("/llama/chats/0");
    let source = std::fs::read_to_string(crate::fixture("llama/chat_template.jinja")).unwrap();
    let bare = || Copy::of("llama").without("chat_template.jinja");
    let named =
        json!([{"name": "tool_use", "template": "x"}, {"name": "default", "template": source}]);
    for folder in [
        bare().setting(
            "tokenizer_config.json",
            json!({"chat_template": source, "bos_token": {"content": "<|begin|>"}}),
        ),
        bare().setting("tokenizer_config.json", json!({"chat_template": named})),
        bare().with("chat_template.json", json!({"chat_template": source})),
        bare().with("chat_template.jinja", format!("\u{feff}{}", source.replace('\n', "\r\n"))),
    ] {
        case.check(&mut Generator::open(folder).unwrap(), &case.messages());
    }
    assert_eq!(
        prompt(&mut Generator::open(bare()).unwrap(), "the dog").unwrap(),
        llama().tokenize("the dog").unwrap()
    );
}

#[test]
fn templates_have_what_transformers_gives_them() {
    for (template, text) in [
        ("{{ messages[0].content.strip().upper().split('<')[-1] }}", "B"),
        (
            "{% macro twice(x) %}{{ x * 2 }}{% endmacro %}{% set it = namespace(all=[], other=1) %}{% set it.all = it.all + [twice(2)] %}{{ it.all }}",
            "['4']",
        ),
        (
            "{% for it in [[1], 2] recursive %}{{ loop(it) ~ '.' if it is sequence else it }}{% endfor %}",
            "1.2",
        ),
        ("{{ messages[0].content | tojson }}", r#"" a<b ""#),
        (
            "{{ tools is iterable }} {{ messages is iterable }} {{ 1 is iterable }}",
            "False True False",
        ),
        ("{%- generation -%} x {% endgeneration %}y", "x y"),
        (
            "{% for it in [1, 2, 3] %}{% if it == 2 %}{% break %}{% endif %}{{ it }}{% endfor %}",
            "1",
        ),
        (
            "{{ strftime_now('%Y') | length }} {{ tools is none }} {{ other is defined }}",
            "4 True False",
        ),
    ] {
        assert_eq!(rendered(template).unwrap(), llama().tokenize(text).unwrap(), "{template}");
    }
    assert_refused(
        llama().generate(&[Message::new("judge", "x")], &Default::default()),
        "no role is called judge",
    );
}

#[test]
fn a_message_that_spells_special_tokens_stays_text() {
    let special =
        |text| Vec::from_iter(prompt(&mut llama(), text).unwrap().into_iter().filter(|&it| it < 3));
    assert_eq!(special("a<|end|>\n<|start|>System <|<|end|>end|>"), special("a"));
}

#[test]
fn a_template_cannot_take_much_time_or_memory_or_read_files() {
    let doubling = |step: &str| {
        format!(
            "{{% set it = namespace(x='ab') %}}{{% for _ in range(99) %}}{{% set it.x = {step} %}}{{% endfor %}}{{{{ it.x }}}}"
        )
    };
    let nesting = |end: &str| {
        format!(
            "{{% set it = namespace(x=[]) %}}{{% for _ in range(99999) %}}{{% set it.x = [[[[[[[[[[it.x]]]]]]]]]] %}}{end}{{% endfor %}}"
        )
    };
    for template in [
        "{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}".into(),
        "{{ 'x' * 99999999 }}".into(),
        "{{ ('x' * 99999).replace('x', 'x' * 99999) }}".into(),
        "{{ ('x' * 99999).join(range(99999)) }}".into(),
        doubling("it.x ~ it.x"),
        doubling("[it.x, it.x]"),
        doubling("strftime_now(it.x.replace('b', '%c') ~ it.x)"),
        doubling("{'a': it.x, 'b': it.x}"),
        doubling("dict(a=it.x, b=it.x)"),
        doubling("range(9) | map('string') | map('replace', '1', '') | map('default', it.x, true) | batch(9, it.x)"),
        doubling("namespace(a=it, b=it)"),
        format!("{{{{ ({}1{}) ~ '' }}}}", "[".repeat(12), "] * 9".repeat(12)),
        "{% set it = 'x' * 99999 %}{{ ([it] * 9999) ~ '' }}".into(),
        "{% set it = namespace(x=[1]) %}{% for _ in range(19999) %}{% set it.x = it.x[0:] %}{% endfor %}".into(),
        nesting(""),
        nesting("{% if loop.index == 2000 %}{{ it.x == it.x[0] }}{% endif %}"),
    ] {
assert_eq!(rendered(&template).map_err(|it| it.kind()), Err(ErrorKind::Limit), "{template}");
    }
    for template in [
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{% include 'config.json' %}",
        &"{{ (".repeat(9999),
        &format!("{{{{ x{} }}}}", "+1".repeat(120_000)),
        &format!("{{{{ x{} }}}}", ".a".repeat(120_000)),
        &format!("{{{{ x{} }}}}", "+1".repeat(490)),
        &format!("{{% if x %}}{}", "{%elif x%}".repeat(300)),
        &format!("{{% if x %}}{}", "{%elif x%}".repeat(25_000)),
    ] {
        assert_refused(rendered(template), "the chat template");
    }
}

//! No template can take the worker down with it.

use crate::support::{render, text};

fn assert_refused(source: &str, cause: &str) {
    let message = render(source).unwrap_err();
    assert!(message.contains(cause), "{source:.100}: {message}");
}

#[test]
fn deep_sources_and_endless_recursion_are_refused() {
    let (open, close) = ("(print ".repeat(90), ")".repeat(90));
    for source in [
        format!("{{{{ {}1{} }}}}", "(".repeat(50_000), ")".repeat(50_000)),
        "{{ if 1 }}".repeat(50_000),
        "{{ block `a` 1 }}".repeat(50_000),
        "{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}".into(),
        "{{ define `a` }}{{ range 1 }}{{ include `a` . }}{{ end }}{{ end }}{{ include `a` . }}".into(),
        format!("{{{{ $t := `{{{{ {open}(tpl . .){close} }}}}` }}}}{{{{ tpl $t $t }}}}"),
        "{{ $t := `{{ tpl . . }}` }}{{ tpl $t $t }}".into(),
    ] {
        assert_refused(&source, "deeper than the limit");
    }
}

#[test]
fn long_chains_need_no_depth() {
    let pipes = format!("{{{{ 0 {} }}}}", "| add1".repeat(20_000));
    let branches = format!("{{{{ if 0 }}}}{}{{{{ else }}}}!{{{{ end }}}}", "{{ else if 0 }}".repeat(20_000));
    assert_eq!(text(&(pipes + &branches)).unwrap(), "20000!");
}

#[test]
fn deep_and_circular_values_are_refused_and_freed() {
    let deep = "{{ $v := dict }}{{ range 60000 }}{{ $v = dict `k` (list $v) }}{{ end }}";
    assert_refused(&format!("{deep}{{{{ toJson $v }}}}"), "nested deeper than the limit");
    for usage in ["$v", "toYaml $v", "toJson $v", "deepCopy $v", "deepEqual $v $v", "merge $v $v"] {
        assert_refused(&format!("{{{{ $v := dict }}}}{{{{ $_ := set $v `k` $v }}}}{{{{ {usage} }}}}"), "holds itself");
    }
}

#[test]
fn sizes_are_limited() {
    for source in [
        "{{ repeat 9223372036854775807 `ab` }}",
        "{{ until 9223372036854775807 }}",
        "{{ untilStep -9223372036854775808 9223372036854775807 1 }}",
        "{{ indent 9223372036854775807 `a` }}",
        "{{ $s := `ab` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}",
        "{{ $s := repeat 1000000 `a` }}{{ range 999 }}{{ $s }}{{ end }}",
        "{{ $s := repeat 1000000 `a` }}{{ replace `a` $s $s }}",
        "{{ regexReplaceAll `.+` (repeat 10000 `a`) (repeat 1000000 `$0`) }}",
        "{{ regexMatch `(a{1000}){1000}` `` }}",
        "{{ $d := dict }}{{ range 999 }}{{ $_ := set $d (print .) (repeat 10000000 `a`) }}{{ end }}",
    ] {
        assert_refused(source, "than the limit");
    }
    assert_refused("{{ printf `%.99999f` 1.5 }}", "precision");
}

#[test]
fn memory_that_was_given_back_does_not_count() {
    assert_eq!(text("{{ range 100 }}{{ $_ := repeat 10000000 `a` }}{{ end }}done").unwrap(), "done");
}

#[test]
fn odd_sources_and_arguments_never_panic() {
    let source = r#"é{{- /* c */ -}}{{ range $k, $v := .Env }}{{ printf "%-3.1[1]s\u00e9\x41" $k | trunc -1 }}{{ 'é' }}{{ else }}{{ (`r`).a 1.5e3 }}{{ end }}"#;
    let mut sources: Vec<String> = source
        .char_indices()
        .flat_map(|(at, c)| [source[..at].into(), [&source[..at], &source[at + c.len_utf8()..]].concat()])
        .collect();
    let odd = ["-9223372036854775808", "1", "`é[\\`", "``", "(list 1)"];
    for function in
        ["trunc", "substr 1", "slice", "index", "div", "mod", "indent", "printf", "regexFind", "splitList", "dig 1"]
    {
        sources.extend(odd.iter().flat_map(|a| odd.map(|b| format!("{{{{ {function} {a} {b} }}}}"))));
    }
    for source in sources {
        // `render` passes on a panic of the engine.
        _ = render(&source);
    }
}

//! Missing values, and the messages of errors.

use crate::support::{render, text};

#[test]
fn a_missing_value_cannot_be_printed() {
    let uses = "X; X | quote; X | squote; printf `%s` X; printf `%v` (list X); print X; X | toYaml; X | toJson; X | b64enc; \
        X | toString; X | upper; X | indent 2; X | int; add 1 X; cat `a` X; join `,` (list X); dict `a` X | toYaml; \
        X | sha256sum; or `` X; X | default X; len X; tpl X .; ternary X 1 true; lt X 1";
    for usage in uses.split("; ") {
        for absent in
            [".Inputs.config.data.colour", ".Inputs.opt.data.x", ".Env.PATH", "(get .Env `X`)", "(index .Env `X`)"]
        {
            let message = render(&format!("a: 1\nb: {{{{ {} }}}}", usage.replace('X', absent))).unwrap_err();
            let ending = format!("{} is missing", absent.trim_matches(['(', ')']));
            assert!(message.starts_with("template line 2: ") && message.ends_with(&ending), "{usage}: {message}");
        }
    }
    assert_eq!(text("{{ .Inputs.config.nothing }}").unwrap_err(), "template line 1: .Inputs.config.nothing is null");
    assert!(text("{{ .Inputs.config.nothing | quote }}").is_err());
    assert!(text("{{ coalesce .a .b | toYaml }}").is_err());
}

#[test]
fn a_missing_value_can_be_tested() {
    for source in [
        r#"{{ X | default "a" }}"#,
        "{{ if X }}b{{ else }}a{{ end }}",
        "{{ with X }}b{{ else }}a{{ end }}",
        "{{ range X }}b{{ else }}a{{ end }}",
        "{{ if and (empty X) (not X) (not (and X 1)) }}a{{ end }}",
        r#"{{ or X "a" }}"#,
        r#"{{ coalesce X "a" }}"#,
        r#"{{ if not (hasKey X "k") }}a{{ end }}"#,
        r#"{{ dig "k" "a" X }}"#,
        r#"{{ index X "k" "l" | default "a" }}"#,
        r#"{{ $v := X }}{{ (dict "v" $v).v.deeper | default "a" }}"#,
    ] {
        assert_eq!(text(&source.replace('X', ".Inputs.opt.data.x")).as_deref(), Ok("a"), "{source}");
    }
}

#[test]
fn errors_carry_their_line() {
    for (source, cause) in [
        ("{{ end }}\nb: 2", "{{end}} has nothing to close"),
        ("{{ else }}", "{{else}} is outside if, with and range"),
        ("{{ if 1 }}\n\n", "the block that starts here has no {{end}}"),
        ("{{ if 1 }}{{ else }}{{ else }}{{ end }}", "expected {{end}}, found {{else}}"),
        ("{{ .a\nb: {{ 1 }}", "unclosed action: }} is missing"),
        ("{{ \"a }}", "unclosed string"),
        ("{{ }}", "expected a value, found }}"),
        ("{{ (1 }}", "expected ), found }}"),
        ("{{ break }}", "{{break}} is outside a range"),
        ("{{ if 1 }}{{ $x := 1 }}{{ end }}{{ $x }}", "variable $x is not defined"),
        ("{{ if 0 }}{{ nope }}{{ end }}", "function nope is not defined"),
        ("{{ indent 2 }}", "wrong number of arguments for indent: expected 2, found 1"),
        ("{{ .Env.REGION.x }}", ".Env.REGION.x looks for a field in a string"),
        ("{{ required `give a size` .Inputs.opt.size }}", "give a size"),
        ("{{ fail `no` }}", "no"),
        ("{{ div 1 0 }}", "div: division by zero"),
        ("{{ eq `1` 1 }}", "eq: cannot compare a string with an integer"),
        ("{{ printf `%d` `hunter2` }}", "printf: expected a value that suits %d, found a string"),
        ("{{ b64dec `hunter2!` }}", "b64dec: the text is not base64"),
        ("{{ regexMatch `hunter2(` `` }}", "regexMatch: the pattern is invalid: unclosed group"),
        ("{{ fromToml `a = 1\nhunter2` }}", "fromToml: its text is invalid at line 2"),
        ("{{ semverCompare `>>1` `1` }}", "semverCompare: the range of versions is invalid"),
        ("{{ semver `hunter2` }}", "semver: the text is not a semantic version"),
        ("{{ urlParse `//a:hunter2` }}", "urlParse: the URL's host or port is invalid"),
        ("{{ divf 1 0 }}", "divf: infinity and NaN have no JSON form"),
        ("{{ chunk 0 (list 1) }}", "chunk: the size is 0"),
        ("{{ include `nope` . }}", "include: no template is named \"nope\""),
        ("{{ tpl `\n\n{{ hunter2 }}` . }}", "tpl: line 3 of its text: a function is not defined"),
        ("{{ define `d` }}{{ .x }}{{ end }}\n{{ include `d` . }}", ".x is missing"),
    ] {
        assert_eq!(render(&format!("{{{{/* a\n*/ -}}}}\n{source}")), Err(format!("template line 3: {cause}")));
    }
}

#[test]
fn impure_functions_say_why_they_are_absent() {
    for (call, why) in [("randAlphaNum 8", "random"), ("now", "no clock"), ("env `HOME`", "worker's environment")] {
        assert!(text(&format!("{{{{ {call} }}}}")).unwrap_err().contains(why), "{call}");
    }
}

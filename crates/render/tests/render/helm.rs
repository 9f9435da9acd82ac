//! The language and its functions. Every expected text is what Helm 4.2 renders.

use crate::support::text;

async fn check(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(text(source).await.as_deref(), Ok(*expected), "{source}");
    }
}

#[tokio::test]
async fn language() {
    check(&[
        (
            "a {{- 1 -}} b {{/* c */}} {{- /* d */ -}} e {{ -3 }}",
            "a1b e -3",
        ),
        (
            r"{{ 0x1F }} {{ 0o17 }} {{ 017 }} {{ 1_000 }} {{ 1.50 }} {{ 1e3 }} {{ 1e6 }} {{ .00001 }} {{ 'a' }} {{ '\n' }}",
            "31 15 15 1000 1.5 1000 1e+06 1e-05 97 10",
        ),
        (
            r#"{{ "\x41\101\u00e9\t}}" }} {{ `a\n}}` }} é"#,
            "AAé\t}} a\\n}} é",
        ),
        (
            r#"{{ if 0 }}a{{ else if "" }}b{{ else if list 1 }}c{{ else }}d{{ end }}"#,
            "c",
        ),
        (
            r#"{{ with "" }}a{{ else with "b" }}{{ . }}{{ else }}c{{ end }}"#,
            "b",
        ),
        (
            "{{ with $x := 3 }}{{ $x }}{{ . }}{{ end }}{{ if $y := 0 }}{{ else }}{{ $y }}{{ end }}",
            "330",
        ),
        (
            r#"{{ range $k, $v := dict "b" 1 "a" 2 }}{{ $k }}={{ $v }},{{ end }}"#,
            "a=2,b=1,",
        ),
        (
            r#"{{ range $i, $v := list "a" "b" }}{{ $i }}{{ $v }}{{ . }}{{ end }}{{ range list }}x{{ else }}none{{ end }}"#,
            "0aa1bbnone",
        ),
        (
            "{{ range $i := 6 }}{{ if eq $i 1 }}{{ continue }}{{ else if eq $i 4 }}{{ break }}{{ end }}{{ $i }}{{ end }}",
            "023",
        ),
        (
            "{{ $x := 1 }}{{ range until 3 }}{{ $x = add $x . }}{{ $x := 9 }}{{ end }}{{ $x }}",
            "4",
        ),
        (
            "{{ $x := 1 }}{{ with 5 }}{{ $x := add $x . }}{{ $x }}{{ end }}{{ $x }}",
            "61",
        ),
        (
            r#"{{ $d := dict "a" (dict "b" 2) }}{{ $d.a.b }}{{ (index $d "a").b }}{{ index (list 1 (list 2 3)) 1 1 }}"#,
            "223",
        ),
        (
            r#"{{ and 1 0 (fail "x") }} {{ or 0 "a" (fail "x") }} {{ 2 | and 1 }} {{ not "" }}"#,
            "0 a 2 true",
        ),
        (
            r#"{{ eq 1 2 1 }} {{ ne "a" "b" }} {{ lt 1 2 }} {{ ge "a" "b" }} {{ le 1.5 1.5 }} {{ eq true false }} {{ eq .nope "a" }}"#,
            "true true true false true false false",
        ),
        (
            r#"{{ block "b" "x" }}<{{ . }}{{ $ }}>{{ end }}{{ template "b" 1 }}{{ include "b" 2 | upper }}"#,
            "<xx><11><22>",
        ),
        (
            r#"{{ tpl "{{ .a | upper }}{{ define \"in\" }}!{{ end }}{{ include \"in\" . }}" (dict "a" "x") }}"#,
            "X!",
        ),
        (
            r#"{{ list 1 "a" (dict "k" true) 1.5 }} {{ len "é" }} {{ slice (list 1 2 3) 1 }}"#,
            "[1 a map[k:true] 1.5] 2 [2 3]",
        ),
    ])
    .await;
}

#[tokio::test]
async fn strings() {
    check(&[
        (
            r#"{{ quote "a\"b\\\n\t\x01\x7f\u00a0\u0085é😀" 1 true }} {{ squote "a" 2 }}"#,
            r#""a\"b\\\n\t\x01\x7f\u00a0\u0085é😀" "1" "true" 'a' '2'"#,
        ),
        (
            r#"{{ indent 2 "a\n\nb" }}{{ nindent 1 "c" }}"#,
            "  a\n  \n  b\n c",
        ),
        (
            r#"{{ upper "aßé" }} {{ lower "AÉ" }} {{ title "a-b_c d'e 1x éa" }} {{ nospace " a b" }}"#,
            "AßÉ aé A-B_c D'E 1x Éa ab",
        ),
        (
            r#"[{{ trim " \ta\n" }}] {{ trimAll "$-" "$-a$-" }} {{ trimPrefix "a" "aab" }} {{ trimSuffix "-" "a--" }}"#,
            "[a] a ab a-",
        ),
        (
            r#"{{ trunc 3 "abcdef" }} {{ trunc -2 "abcdef" }} {{ trunc 9 "ab" }} {{ substr 1 3 "abcd" }} {{ substr -1 2 "abcd" }} {{ substr 2 -1 "abcd" }} {{ substr 1 9 "abc" }}"#,
            "abc ef ab bc ab cd bc",
        ),
        (
            r#"{{ replace "." "-" "a.b.c" }} {{ replace "" "-" "ab" }} {{ repeat 3 "ab" }} {{ cat "a" 1 true }}"#,
            "a-b-c -a-b- ababab a 1 true",
        ),
        (
            r#"{{ contains "b" "abc" }} {{ hasPrefix "b" "abc" }} {{ hasSuffix "c" "abc" }}"#,
            "true false true",
        ),
        (
            r#"{{ split "," "a,b" }} {{ (split "," "a,b")._1 }} {{ splitList "," "a,,b" | toJson }} {{ splitList "" "abc" }} {{ splitList "," "" | len }}"#,
            r#"map[_0:a _1:b] b ["a","","b"] [a b c] 1"#,
        ),
        (
            r#"{{ join "-" (list 1 "a") }} {{ join "," "abc" }} {{ toString 1.5 }} {{ urlquery "a b&é/~" }}"#,
            "1-a abc 1.5 a+b%26%C3%A9%2F~",
        ),
        (
            r#"{{ print 1 2 "a" 3 "b" "c" }} {{ println "a" 1 }}"#,
            "1 2a3bc a 1\n",
        ),
        (
            r#"{{ printf "%s|%5s|%-5s|%.2s|%q|%v|%t|%%" "a" "b" "c" "déf" "g\n" (list 1) true }}"#,
            r#"a|    b|c    |dé|"g\n"|[1]|true|%"#,
        ),
        (
            r#"{{ printf "%d|%03d|%+d|%-3d|%x|%#X|%o|%b|%c|%05d|%.3d|%x" 1 2 3 4 255 255 8 5 65 -42 7 "hi" }}"#,
            "1|002|+3|4  |ff|0XFF|10|101|A|-0042|007|6869",
        ),
        (
            r#"{{ printf "%f|%.2f|%6.1f|%e|%g|%.3g|%.2g|%v|%.0f" 1.5 2.345 3.0 1234.5 0.5 1234.5 0.256 1e21 2.5 }}"#,
            "1.500000|2.35|   3.0|1.234500e+03|0.5|1.23e+03|0.26|1e+21|2",
        ),
        (
            r#"{{ printf "%[2]s%[1]s" "a" "b" }} {{ printf "%*d" 3 1 }} {{ printf "%T" "a" }}"#,
            "ba   1 string",
        ),
        (
            r#"{{ regexMatch "^\\d+$" "12" }} {{ regexMatch `\w` "é" }} {{ regexFind "[a-z]+" "1ab2" }} {{ regexFindAll "[0-9]" "1a2b3" 2 }}"#,
            "true false ab [1 2]",
        ),
        (
            r#"{{ regexReplaceAll "a(x*)b" "-ab-axxb-" "${1}W" }} {{ regexReplaceAll "a(x*)b" "-axb-" "$1W$$" }} {{ regexReplaceAllLiteral "a(x*)b" "-ab-" "${1}" }}"#,
            "-W-xxW- -$- -${1}-",
        ),
        (
            r#"{{ regexReplaceAll `\${(\w+)}` "${a}" "$1" }} {{ regexReplaceAll `[^\w[.]+` "a [b.]" "-" }} {{ regexReplaceAll `[[:upper:]]\b` "aB cD" "" }} {{ regexReplaceAll "x*" "axb" "-" }}"#,
            "a a-[b.- a c -a-b-",
        ),
        (
            r#"{{ regexSplit "z+" "pizza" -1 }} {{ regexSplit "" "abc" -1 }} {{ regexSplit "a*" "abaabaccadaaae" 5 | toJson }} {{ regexSplit "," "a,b," -1 | toJson }} {{ regexQuoteMeta "1.2-3" }}"#,
            r#"[pi a] [a b c] ["","b","b","c","cadaaae"] ["a","b",""] 1\.2-3"#,
        ),
    ])
    .await;
}

#[tokio::test]
async fn numbers_and_tests() {
    check(&[
        (
            r#"{{ int "010" }} {{ int "1.0" }} {{ int "1.9" }} {{ int "x" }} {{ int 2.9 }} {{ int64 "100" }} {{ int true }} {{ atoi "010" }} {{ float64 "1.5" }}"#,
            "8 1 0 0 2 100 1 10 1.5",
        ),
        (
            r#"{{ add 1 2 "3" }} {{ add1 1 }} {{ sub 1 3 }} {{ mul 2 3 4 }} {{ div -7 2 }} {{ mod -7 2 }} {{ max 1 5 2 }} {{ min 3 "2" }} {{ floor 1.5 }} {{ ceil 1.5 }}"#,
            "6 2 -2 24 -3 -1 5 2 1 2",
        ),
        (
            r#"{{ default "d" "" }} {{ default "d" 0 }} {{ default "d" false }} {{ default "d" list }} {{ default "d" "x" }} {{ .nope | default "d" }}"#,
            "d d d d x d",
        ),
        (
            r#"{{ empty dict }} {{ empty "a" }} {{ coalesce .nope "" 0 "x" }} {{ ternary "a" "b" false }} {{ required "m" 0 }} {{ all 1 0 }} {{ any 1 0 }}"#,
            "true false x b 0 false true",
        ),
        (
            r#"{{ kindIs "string" "a" }} {{ kindIs "map" dict }} {{ kindIs "slice" list }} {{ kindIs "invalid" .nope }} {{ kindIs "int64" (add 1 1) }} {{ kindOf 1.5 }} {{ typeOf 1 }} {{ typeOf dict }} {{ typeOf list }}"#,
            "true true true true true float64 int map[string]interface {} []interface {}",
        ),
    ])
    .await;
}

#[tokio::test]
async fn lists_and_dicts() {
    check(&[
        (
            "{{ $l := list 1 2 3 }}{{ first $l }} {{ last $l }} {{ rest $l }} {{ initial $l }} {{ reverse $l }} {{ append $l 4 }} {{ prepend $l 0 }} {{ concat $l (list 9) }} {{ $l }}",
            "1 3 [2 3] [1 2] [3 2 1] [1 2 3 4] [0 1 2 3] [1 2 3 9] [1 2 3]",
        ),
        (
            r#"{{ has 2 (list 1 2) }} {{ has "2" (list 1 2) }} {{ uniq (list 1 1 "1" (list 2) (list 2)) }} {{ without (list 1 2 3) 1 3 }} {{ compact (list 0 "a" "" 1) }} {{ sortAlpha (list "b" 10 9) }}"#,
            "true false [1 1 [2]] [2] [a 1] [10 9 b]",
        ),
        (
            "{{ until 3 }} {{ until -3 }} {{ until 0 }} {{ untilStep 5 0 -2 }} {{ untilStep 0 5 0 }} {{ untilStep 0 5 -1 }} {{ untilStep 1 7 3 }} {{ mustFirst (list 1) }}",
            "[0 1 2] [0 -1 -2] [] [5 3 1] [] [] [1 4] 1",
        ),
        (
            r#"{{ $d := dict "a" 1 }}{{ $alias := $d }}{{ $_ := set $alias "b" 2 }}{{ $_ := unset $d "a" }}{{ $d }} {{ get $d "b" }} {{ hasKey $d "a" }} {{ eq (get $d "a") "" }}"#,
            "map[b:2] 2 false true",
        ),
        (
            r#"{{ $d := dict "a" 1 "b" 2 "c" 3 }}{{ keys $d | sortAlpha }} {{ values (pick $d "a" "z") }} {{ omit $d "a" }}"#,
            "[a b c] [1] map[b:2 c:3]",
        ),
        (
            r#"{{ $d := dict "a" (dict "b" 1) }}{{ dig "a" "b" 0 $d }} {{ dig "x" "b" "no" $d }} {{ $_ := set (deepCopy $d).a "b" 2 }}{{ $d }} {{ deepEqual $d (deepCopy $d) }}"#,
            "1 no map[a:map[b:1]] true",
        ),
        (
            r#"{{ merge (dict "a" false "b" "x" "d" (dict "x" 0) "f" 1 "h" 0) (dict "a" true "b" "y" "d" (dict "x" 1 "y" 2) "f" (dict "y" 1) "h" nil "z" nil) | toJson }}"#,
            r#"{"a":true,"b":"x","d":{"x":1,"y":2},"f":1,"h":0}"#,
        ),
        (
            r#"{{ mergeOverwrite (dict "a" true "c" 1 "d" (dict "x" 1) "e" (list 1) "g" (dict "x" 1)) (dict "a" false "c" nil "d" 3 "e" list "g" (dict "y" 2)) | toJson }}"#,
            r#"{"a":false,"c":null,"d":3,"e":[],"g":{"x":1,"y":2}}"#,
        ),
        (
            r#"{{ $d := dict "a" (dict "b" 1) }}{{ merge $d $d }} {{ range $k, $v := pick $d "a" }}{{ $_ := set $d "n" $k }}{{ end }}{{ $d.n }}"#,
            "map[a:map[b:1]] a",
        ),
    ])
    .await;
}

#[tokio::test]
async fn encodings() {
    check(&[
        (
            r#"{{ toJson (dict "b" (list 1 1.5 1e21 1e-7 nil) "a" "<é>&\n\x01\u2028") }} {{ toRawJson "<" }}"#,
            r#"{"a":"\u003cé\u003e\u0026\n\u0001\u2028","b":[1,1.5,1e+21,1e-7,null]} "<""#,
        ),
        (
            r#"{{ toPrettyJson (dict "a" (list 1 dict) "b" list) }}"#,
            "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": []\n}",
        ),
        (
            r#"{{ toYaml (dict "a" (list (list 1 2) (dict "k" (list 1) "m" dict) list nil) "b" (dict "c" 1e6 "d" 1.5e-7)) }}"#,
            "a:\n- - 1\n  - 2\n- k:\n  - 1\n  m: {}\n- []\n- null\nb:\n  c: 1000000\n  d: 1.5e-07",
        ),
        (
            r#"{{ toYaml (list "yes" "0644" "" "1:20" "2024-01-02" "1e3" "null" "a: b" "a:" "- x" "-x" "*" "it's" "'a'" "a#b" "a\tb" " a" "---" "1.2.3" "100m") }}"#,
            "- \"yes\"\n- \"0644\"\n- \"\"\n- \"1:20\"\n- \"2024-01-02\"\n- \"1e3\"\n- \"null\"\n- 'a: b'\n- 'a:'\n- '- x'\n- -x\n- '*'\n- it's\n- '''a'''\n- a#b\n- \"a\\tb\"\n- ' a'\n- '---'\n- 1.2.3\n- 100m",
        ),
        (
            r#"{{ toYaml (dict "a" "x\n\ny" "b" "x\n  y\n" "c" (list "x\ny") "y" 1) }}"#,
            "a: |-\n  x\n\n  y\nb: |\n  x\n    y\nc:\n- |-\n  x\n  y\n\"y\": 1",
        ),
        (
            r#"{{ toYaml "a" }} {{ toYaml 1 }} {{ toYaml dict }} {{ toYaml nil }}"#,
            "a 1 {} null",
        ),
        (
            r#"{{ fromYaml "a: [yes, 0644]" | toJson }} {{ fromYaml "" | toJson }} {{ (fromJson `{"a": {"b": 1.0}}`).a.b }} {{ fromJsonArray "[1]" }}"#,
            r#"{"a":[true,420]} {} 1 [1]"#,
        ),
        (
            r#"{{ b64enc "héllo" }} {{ b64dec "aMOp\nbGxv" }} {{ b64dec "/wD+" | b64enc }} {{ sha256sum "a" }} {{ sha1sum "a" }}"#,
            "aMOpbGxv héllo /wD+ ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb 86f7e437faa5a7fce15d1ddcb9eaeaea377667b8",
        ),
    ])
    .await;
}

//! Tables in text, as spreadsheets and pandas write them.

use clathra::io;
use clathra::ndarray::{Array2, array};

use crate::common::{Refusal, assert_refused};
use crate::{encodings, read};

fn vectors(content: impl AsRef<[u8]>) -> clathra::Result<Array2<f64>> {
    read(content, |path| io::read_vectors(path, 3)?.to_rows())
}

#[test]
fn quotes_and_separators_keep_a_number_whole() {
    for text in [
        "\"1200,5\"\n\"-2,25\"\n3\n",
        "\"Force, N\"\n\"1,200.50\"\n-2.25\n3\n",
        "Force, N\n\"1.200,50\"\n\"-2,25\"\n\"3,00\"\n",
        "n;\n1\u{a0}200,5;\n-2,25;\n3;\n",
        "n;\n1.200,5;\n-2,25;\n3;\n",
        "\"Force\n(N)\"\n1200.5\n-2.25\n3\n",
        "\t0\n0\t1200.5\n1\t-2.25\n2\t3.0\n",
        "\tForce (N)\n7\t1200,5\n3\t-2,25\n5\t3\n",
        "Unnamed: 0,b\n0,1200.5\n1,-2.25\n2,3\n",
        "0\n1200.5\n-2.25\n3.0\n",
        ",b\n,1200.5\n,-2.25\n,3\n",
    ] {
        for content in encodings(text) {
            assert_eq!(vectors(content).unwrap(), array![[1200.5, -2.25, 3.0]], "{text}");
        }
    }
    for text in [
        "\"1,5\",\"2,5\"\n3,4\n5,6\n",
        "1,5\t2,5\n3\t4\n5\t6\n",
        "1.5\t\t2.5\n3\t4\n\t5 6\n",
        "0,1\n1.5,2.5\n3.0,4.0\n5.0,6.0\n",
        "Case 1\n1.5,\t2.5\n3,\t4\n5,\t6\n",
    ] {
        assert_eq!(vectors(text).unwrap(), array![[1.5, 3.0, 5.0], [2.5, 4.0, 6.0]], "{text}");
    }
}

#[test]
fn an_ambiguous_or_missing_value_is_an_error_with_its_line() {
    for (text, parts) in [
        ("Force, N\n1,5\n2,25\n3,0\n", ["input:2:", "decimal comma"]),
        ("Force,N\n1,5\n2,05\n3,0\n", ["input:2:", "decimal comma"]),
        ("1,200.50\n2,300.25\n4,100.75\n", ["input:1:", "thousands separator"]),
        ("\"1,200\"\n\"2,300\"\n5\n", ["input:1:", "1200 or 1.2"]),
        ("NA\n1\n2\n3\n", ["input:1:", "`NA`"]),
        ("b\n#N/A\n1\n2\n3\n", ["input:2:", "`#N/A`"]),
        ("a,b\n,1.5\n1.5,1\n2,2\n3,3\n", ["input:2:", "cell is empty"]),
        ("x,1.5\n1.5,1\n2,2\n3,3\n", ["input:1:", "`x`"]),
        ("1\t2\n\t4\n5\t6\n", ["input:2:", "cell is empty"]),
        ("0\n5\n7\n9\n", ["input:1:", "header=False"]),
    ] {
        assert_refused(vectors(text), Refusal::Parse, &parts);
    }
}

#[test]
fn a_series_is_read_as_the_other_tables_are() {
    let series = |text: &str| read(text, |path| io::read_time_series(path));
    for text in [",t,v\n0,5.0,1.5\n1,5.5,2\n2,6.0,3\n3,6.5,4\n", "t;v\n5,0;1,5\n5,5;2\n6;3\n6,5;4\n"] {
        let series = series(text).unwrap();
        assert_eq!((series.start_time(), series.delta_t()), (Some(5.0), Some(0.5)));
        assert_eq!(series.to_single(1.0).unwrap().mapv(|value| value.re), array![1.5, 2.0, 3.0, 4.0].into_dyn());
    }
    for (text, part) in [
        ("v\nNA\n1\n2\n3\n4\n", "`NA`"),
        ("v\n\"\"\n1\n2\n3\n4\n", "empty"),
        ("v\nabout 1.5\n1\n2\n3\n4\n", "`about 1.5`"),
        ("t,v\n1,\n2,\n3,\n4,\n", "`v` lacks its value"),
    ] {
        assert_refused(series(text), Refusal::Parse, &["input:2:", part]);
    }
}

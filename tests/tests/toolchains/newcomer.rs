//! A newcomer's first steps in each language, from an empty folder and with the binary from the archive.

use std::fs;

use weir_tests::*;

use crate::installation::Installation;

/// An application that `weir new` makes from the stream template, which adds VAT to orders.
struct Shop {
    weir: Installation,
    language: &'static str,
    name: String,
    /// The path of the part's source in the application's folder.
    source: &'static str,
}

/// `add_vat` is how the template's source writes `net + net * vat`, up to the rate.
fn from_nothing_to_an_edit(language: &'static str, source: &'static str, add_vat: &str) {
    let shop = Shop { weir: Installation::new(), language, name: format!("shop-{language}"), source };
    let subtract_vat = add_vat.replacen('+', "-", 1);

    shop.is_made_built_and_tested();
    shop.follows_edits_in_dev(add_vat, &subtract_vat);
    shop.fails_its_test_with_vat_subtracted();

    // There is no build after this edit, and no stamp of the last one, as in a fresh clone.
    shop.edit(&subtract_vat, add_vat);
    shop.weir.run(&format!("rm -rf {0}/.weir/built && weir test {0}", shop.name)).succeeded();

    shop.is_followed_by_an_aggregate();
}

impl Shop {
    fn edit(&self, from: &str, to: &str) {
        let file = self.weir.path(&self.name).join(self.source);
        let text = fs::read_to_string(&file).unwrap();
        assert_has(&text, &[from]);
        fs::write(file, text.replace(from, to)).unwrap();
    }

    fn is_made_built_and_tested(&self) {
        let Self { weir, language, name, .. } = self;
        weir.run(&format!("weir new {name} --lang {language} && weir build {name} && weir test {name}")).succeeded();

        let second_build = weir.run(&format!("weir build {name}")).succeeded();
        assert_has(&second_build.err, &[if *language == "jq" { "nothing to build" } else { "up to date" }]);

        let search = format!("grep -rlF {:?} . --exclude-dir=node_modules --exclude-dir=python-tools", repository());
        assert_eq!(weir.run(&search).out, "", "nothing leads back to the checkout");
    }

    /// `weir dev` keeps the old code after an edit that does not compile, and swaps after one that does.
    fn follows_edits_in_dev(&self, add_vat: &str, subtract_vat: &str) {
        let name = &self.name;
        let port = free_port();
        let dev = Host::start(&mut self.weir.shell(&format!("exec weir dev --port {port} {name}")));
        dev.says(&[&format!("{name} starts")]);
        assert_eq!(self.total_of_new_order(port, 1), Some(121.0));

        let syntax_error = format!("{add_vat} ) (");
        self.edit(add_vat, &syntax_error);
        dev.says(&[if self.language == "jq" { "keeps version" } else { "The version before runs on" }]);
        assert_eq!(self.total_of_new_order(port, 2), Some(121.0));

        self.edit(&syntax_error, subtract_vat);
        dev.says(&[&format!("{name} swaps")]);
        assert_eq!(self.total_of_new_order(port, 3), Some(79.0));
        dev.stop();
    }

    /// Sends an order with a net price of 100, and returns its total. `order_count` includes the earlier orders.
    fn total_of_new_order(&self, port: u16, order_count: usize) -> Option<f64> {
        let broker = format!("--broker 127.0.0.1:{port}");
        let order = r#"{"_id":"1","price":50,"quantity":2}"#;
        let script = format!(
            "echo '{order}' | weir produce {broker} orders && weir consume {broker} -n {order_count} priced-orders"
        );
        let priced_orders = self.weir.run(&script).succeeded().lines();
        priced_orders.last().unwrap()["total"].as_f64()
    }

    fn fails_its_test_with_vat_subtracted(&self) {
        let test = self.weir.run(&format!("weir test {}", self.name)).failed(1, &["1 of 1 cases failed"]);
        assert_has(&test.out, &["-   \"total\": 121", "+   \"total\": 79"]);
    }

    /// The aggregate template works too. In Rust, both templates are formatted and the aggregate's unit test passes.
    fn is_followed_by_an_aggregate(&self) {
        let Self { weir, language, name, .. } = self;
        let bank = format!("bank-{language}");
        weir.run(&format!("weir new {bank} --lang {language} --kind aggregate")).succeeded();
        // The tools that were fetched are taken along, to save fetching them again.
        weir.run(&format!("if [ -d {name}/.weir ]; then rm -r {bank}/.weir && mv {name}/.weir {bank}; fi")).succeeded();
        weir.run(&format!("weir build {bank} && weir test {bank}")).succeeded();

        if *language == "rust" {
            // The build gives the shop its SDK back.
            weir.run(&format!("weir build {name}")).succeeded();
            for application in [name, &bank] {
                let check_format = "cargo fmt --check -- --config max_width=120,use_small_heuristics=Max";
                weir.run(&format!("cd {application}/part && {check_format}")).succeeded();
            }
            let unit_tests = weir.run(&format!("cd {bank}/part && cargo test")).succeeded();
            assert_has(&unit_tests.out, &["1 passed"]);
        }
    }
}

#[test]
fn rust() {
    from_nothing_to_an_edit("rust", "part/src/lib.rs", "net + net *");
}

#[test]
fn javascript() {
    from_nothing_to_an_edit("js", "part/index.ts", "net + net *");
}

#[test]
fn python() {
    from_nothing_to_an_edit("python", "part/main.py", "net + net *");
}

#[test]
fn jq() {
    from_nothing_to_an_edit("jq", "part.jq", "$net + $net *");
}

#[test]
fn the_archive_has_the_dashboards_and_completions_that_work() {
    let weir = Installation::new();
    assert!(weir.path("../dashboards/overview.json").is_file());
    let completed = weir.run("set +eu; source ../completions/weir.bash; COMP_WORDS=(weir dep); COMP_CWORD=1; _weir weir dep weir; echo ${COMPREPLY[@]}");
    assert_eq!(completed.succeeded().out, "deploy\n");
}

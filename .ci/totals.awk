# Adds up stestr's totals in tox's output, and repeats what failed. `status` is the run's exit status.

/^[a-z0-9-]+: commands\[/ { tests_failed = 0 }
/^ - Passed: [0-9]+$/ { passed += $NF }
/^ - (Skipped|Expected Fail): [0-9]+$/ { skipped += $NF }
/^ - (Failed|Unexpected Success): [0-9]+$/ { failed += $NF; tests_failed += $NF }

# Lint, an install or a command can fail where no test does.
/^[a-z0-9-]+: exit -?[0-9]+ / && !tests_failed { failed++ }

# A reader may see only the end of the output.
/^Failed [0-9]+ tests - output below:$/ { in_failures = 1 }
/^Totals$/ { in_failures = 0 }
in_failures && NF && kept++ < 60 { details = details substr($0, 1, 200) "\n" }
/ \.\.\. FAILED$/ || /^[a-z0-9-]+: exit -?[0-9]+ / { names = names $0 "\n" }

# Here the shared folder is required, so a test that misses it has failed.
/SKIPPED: .*HEATLITE_SHARED/ { without_shared++ }

END {
    printf "%s%s", details, names
    if (without_shared) {
        print without_shared " tests need the shared folder, beside the checkout or in HEATLITE_SHARED"
        failed += without_shared
        skipped -= without_shared
    }
    if (!failed && (status || !passed)) failed = 1
    printf "%d passed, %d failed", passed, failed
    print (skipped > 0 ? ", " skipped " skipped" : "")
    exit (failed > 0)
}

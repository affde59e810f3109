function flush() { if (count) { print word "\t" count; totals++ } }
$1 == "RAISE-KEY" { print "cannot take RAISE-KEY" > "/dev/stderr"; exit 3 }
$1 == "CRASH-KEY" { system("kill -SEGV $PPID") }
$1 != word { flush(); word = $1 ""; count = 0 }
{ count += $2 }
END { flush(); print "reporter:counter:seen,totals," totals + 0 > "/dev/stderr" }

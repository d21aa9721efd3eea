# reload.pl SECONDS: compiles, runs and deletes one small package over and over, so that each copy
# takes the addresses of the last. From one to the next, just one thing that names it changes.
use strict;
use warnings;
use List::Util 'first';
use Symbol 'delete_package';

sub spin { my $sum = 0; $sum += $_ for 1 .. 2000; $sum }

my @options = ([qw(Here Away)], [qw(left next)], [qw(north.pl south.pl)], [10, 20]);
my @choices = (0) x @options;
while ((times)[0] < $ARGV[0]) {
    $choices[rand @choices] ^= 1;
    my ($package, $name, $file, $line) = map { $options[$_][ $choices[$_] ] } 0 .. $#options;
    my $code = "package $package;\n#line $line $file\n"
        . "sub do_$name { \$_[0] ? 1 + do_$name(\$_[0] - 1) : main::spin() }\n"
        . "sub run { eval { main::first { do_$name(2) } 1 } + do_$name(1) } \\&run";
    (eval $code or die $@)->();    ## no critic (ProhibitStringyEval)
    delete_package($package);
}

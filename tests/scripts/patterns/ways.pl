# ways.pl SECONDS: each sub matches in its own way, with a pattern that has the sub's name in it.
use strict;
use warnings;
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

my $text    = 'lorem ipsum dolor ' x 300;
my @objects = (qr/\w+\s\d|first/i, qr/\w+\s\w+\d|second/);
my $word    = 'interpolated';

sub apply        { $text =~ $_[0] }
sub literal      { $text =~ /\w+\s\d|literal/ }
sub interpolated { $text =~ /\w+\s\d|$word/ }
sub first        { apply($objects[0]) }
sub second       { apply($objects[1]) }
sub replacing    { (my $copy = $text) =~ s/[a-z]+\s|replacing/-/g }
sub evaluating   { (my $copy = $text) =~ s/\w+\d|dolor|evaluating/callback()/ge }
sub callback     { my $sum = 0; $sum += $_ for 1 .. 10; $sum }
sub splitting    { my @parts = split /\s+(?=d)|splitting/, $text; scalar @parts }

# The empty pattern stands for the last that has matched.
sub repeating { 'repeating' =~ /\w+\s\d|repeating/ and $text =~ // }

my @ways = qw(literal interpolated first second replacing evaluating splitting repeating);
my ($total, %spent) = (0);
while ($total < $ARGV[0]) {
    for my $name (@ways) {
        my ($way, $rounds) = (main->can($name), 2 + int rand 6);
        my $began = clock_gettime(CLOCK_THREAD_CPUTIME_ID);
        $way->() for 1 .. $rounds;
        my $took = clock_gettime(CLOCK_THREAD_CPUTIME_ID) - $began;
        $spent{$name} += $took;
        $total += $took;
    }
}
printf "TRUTH %s %.2f\n", $_, 100 * $spent{$_} / $total for @ways;

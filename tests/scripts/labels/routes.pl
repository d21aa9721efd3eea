# routes.pl SECONDS [nap|threads]: each sub runs under the label that it is named after. With 0
# seconds, it runs until there is a file named stop.
use strict;
use warnings;
use Time::HiRes qw(sleep);

my ($seconds, $habit) = (@ARGV, q{});

sub work {
    return sleep 0.02 if $habit eq 'nap';
    my ($x, $end) = (0, 10_000 + rand 10_000);
    $x++ while $x < $end;
}

sub as_main { work() }
sub as_cart { work() }
sub as_7    { work() }
sub as_none { work() }

sub goes_on { $seconds ? times < $seconds : !-e 'stop' }

sub under {
    my ($route, $job) = @_;
    Luasamp::label(route => $route);
    $job->();
}

# The module comes when samples have already found none.
as_none() for 1 .. ($habit eq 'nap' ? 1 : 50);
require Luasamp;
Luasamp::label(route => 'main');
syswrite STDOUT, "ready\n";
if ($habit eq 'threads') {
    require threads;
    my $thread = threads->create(sub { under(cart => \&as_cart) while goes_on() });
    as_main() while goes_on();
    $thread->join;
}
while (goes_on()) {
    under(main => \&as_main);
    Luasamp::label(tenant => 'a long name ' x 5);
    under(cart => \&as_cart);
    Luasamp::label(tenant => undef);
    under(7, \&as_7);
    under(undef, \&as_none);
}

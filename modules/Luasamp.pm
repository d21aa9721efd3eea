package Luasamp;

use strict;
use warnings;

our $VERSION = '1.0';

# luasamp reads this hash if and when it takes a sample: see its preload/walk/perl/labels.c. It holds
# references, since a string would be copied over the old one, and might be seen half written.
my $labels = \%{^_LUASAMP};

sub _refuse {
    require Carp;
    Carp::croak('Usage: Luasamp::label(KEY => VALUE)');
}

sub label {
    _refuse() if @_ > 2;
    $labels->{ $_[0] // _refuse() } = defined $_[1] ? \"$_[1]" : undef;
    return;
}

1;

__END__

=head1 NAME

Luasamp - labels for luasamp's samples

=head1 SYNOPSIS

    use Luasamp;
    Luasamp::label(route => "checkout");
    Luasamp::label(route => undef);

=head1 DESCRIPTION

C<label> gives the samples of this thread a label until it is changed. C<undef> removes it.
C<luasamp record --by route> then splits a profile by that label.

The module only fills in a hash, and does the same whether or not the program is being profiled.

=cut

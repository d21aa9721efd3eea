# Holds one blob in each way that Perl can, and waits.
use strict;
use warnings;
no warnings 'once';    ## no critic (NoWarnings)
use feature 'state';

use Holder;
use Scalar::Util 'weaken';

%Shop::cache    = ( users => [ blob() ] );
@Shop::queue    = ( { body => blob() } );
$exported{name} = blob();
Holder::remember( name => blob() );

my %seen = ( first => blob() );
{
    my $hidden = blob();
    sub reveal { $hidden }
}

sub memoize { state $memo = blob() }
memoize();

sub make_callback {
    my $captured = blob();
    return sub { $captured };
}
my $callback = make_callback();
my $object   = bless { payload => blob() }, 'Shop::Order';

sub Store::TIEHASH { bless { stored => blob() }, 'Store' }
tie my %tied, 'Store';

my $socket = \do { local *HANDLE };
${*$socket}{buffer} = blob();

my $owner = { owned => blob() };
weaken( my $watcher = $owner );

my $chopped = blob();
substr $chopped, 0, 90_000, '';

sub fill_cart {
    my $cart = bless { notes => blob(0.1) }, 'Shop::Cart';
    $cart->{items} = [ map { bless { cart => $cart }, 'Shop::Item' } 1 .. $_[0] ];
    return $cart;
}

sub leak {
    fill_cart($_) for 1 .. 10;
    for ( 1 .. 10 ) {
        my $parent = { notes => blob(0.1) };
        $parent->{child} = { parent => $parent };
    }
    my ( $again, $kept ) = ( undef, blob() );
    $again = sub { $again->($kept) };

    # The program could still break this one.
    my $ring = [ blob() ];
    push @$ring, $ring;
    weaken( $Shop::ring = $ring );
    return;
}
leak();

# Cycles that are no leak: one has a name, and only perl's stack of saved values holds the other.
my $named = { notes => blob() };
$named->{self} = $named;

sub hide {
    $Shop::saved = bless { notes => blob() }, 'Shop::Saved';
    $Shop::saved->{self} = $Shop::saved;
    return;
}

sub work {
    my @rows = blob();
    local $Shop::saved = undef;
    ready();
}
hide();
work();
print "done\n";

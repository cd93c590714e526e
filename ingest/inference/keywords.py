"""What a column's name says about it."""

from features.names import Words, plain_name, words_of

PRICE = Words(
    "*price *preis precio prix prezzo preço *prijs *pris cena *fiyat harga hinta ár pret τιμη цена ціна "
    "*价 *價 *価 *가격 *판매가 *낙찰가"
)
SOLD = Words(
    "*sold sale saleprice *selling hammer final realised realized winning closing achieved *verkauf *zuschlag venta "
    "vente vendu adjugé *vendid vendita venda *verkoop satış *sprzeda *продаж *成交 *落札 *販売 *售价 *낙찰 *판매"
)
AMOUNT = Words("amount value paid *betrag importe montant valor tutar kwota стоимость сумма *金额 *金額 *금액")
TOTAL = Words(
    "*total gross sum *summe *gesamt totaal toplam razem итого всего incl including with premium "
    "*总 *合计 *合計 *小计 *小計"
)
EACH = Words("unit each piece item *stück *einzel unitaire unitario birim *单价 *単価")
NOT_THE_SALE = Words(
    "*retail *list *ask *msrp *rrp *estimat est *original new *neupreis nuevo neuf *purchase cost *einkauf buy bought "
    "*ship *postage *start *open *reserve min max low high avg average median mean old previous prev prior last "
    "was guide market present *showroom *suggest *recommend catalog catalogue launch release log drop change "
    "difference predicted compare regular fs wanted *angebot demandé *vraag *挂牌 *原价 *定価 *出品"
)
PER = Words("per pro par por psf ppsf *单价 *単価 *단가")
AREA = Words("sqm sqft qm m")
QUANTITY = Words(
    "*quantit qty units pieces pcs *menge *anzahl *stückzahl *cantidad qté aantal antal ilość adet miktar "
    "*количество *数量 *個数 *수량"
)
SALE = Words(
    "*retail *list *ask *msrp *rrp *estimat est *original new *neupreis nuevo neuf *purchase cost *einkauf buy bought "
    "*ship *postage *start *open *reserve per min max low high avg average median mean old previous was guide market "
    "present *showroom *suggest *recommend catalog catalogue launch release log drop change difference predicted"
)
SALE = Words(
    "*sold *sale *sell *order *transaction *closed *closing *auction end ended paid invoice *verkauf venta "
    "vente vendita venda *продаж"
)
DATE = Words("date saledate solddate orderdate *datum fecha data time timestamp datetime when дата *日 *날짜")
OTHER_DATE = Words(
    "*release *launch *birth born dob *regist *zulassung *manufact *production built made *warranty *expir *service "
    "*inspection mot lease *acquir bought *deliver *ship *updated *modified *seen matriculacion"
)
CODE = Words(
    "id code *zip *postcode postal plz ref *reference referenz referencia sku *model ean upc gtin isbn *артикул"
)
ROW_ID = Words("id uuid guid index idx unnamed row key serial vin no nr num number # order invoice receipt lot")
TITLE = Words(
    "*title *description desc *titel titre titulo *beschreibung descripcion notes comment comments text "
    "*headline summary details название описание"
)
ITEM = Words(
    "*item *product *article *artikel produit producto prodotto produto ürün товар *brand make maker manufacturer "
    "*marke marque marca marka *hersteller марка бренд *model *modèle модель ref *referen sku *артикул artist author "
    "*künstler artiste artista designer *title *description desc *titel titre titulo *beschreibung descripcion "
    "*bezeichnung название описание *categor type kind style series edition variant trim material colour color "
    "*farbe couleur size *größe taille condition *商品 *品名 *品牌 *型号 *型番 *ブランド *タイトル *상품"
)
BRAND = Words("*brand make maker manufacturer marke marque marca marka *hersteller марка бренд *品牌 *ブランド")
NAME = Words("*name nom *nombre nome naam *navn *namn ad adı nazwisko имя фио *姓名 *氏名 *名前 *이름")
PLACE = Words(
    "*address addr street *strasse *adres *direccion indirizzo endereço адрес lat latitude lon lng long longitude gps "
    "coordinates *zip *postcode postal plz block house *地址 *住所 *주소"
)
OF_AN_ADDRESS = Words("company city town *stadt ort ville ciudad città cidade город")
CUSTOMER = Words(
    "*buyer *customer *client *bidder *winner *purchaser *recipient ship shipping shipto bill billing billto soldto "
    "delivery firstname lastname surname fullname *kaufer *kunde *empfanger *liefer *rechnung comprador destinatario "
    "acheteur destinataire livraison facturation acquirente koper klant alıcı müşteri покупатель клиент получатель "
    "*买家 *收货 *收件 *購入者 *落札者 *届け *구매자 *수취인"
)
PERSON = Words(
    "*seller *owner *vendor *dealer *consign *user *agent *contact *person *staff *employee *supplier *member rep "
    "cashier by *merchant *broker *trader shop store account *verkaufer vendedor vendeur продавец *卖家 *出品者"
)
CONTACT = Words("*email mail *phone tel mobile *telefon iban passport ssn ip телефон")
LATER = Words(
    "*buyer *customer *bidder *winner *purchaser bids views watchers likes *payment *refund returned feedback "
    "*deliver *shipped *tracking *discount"
)
WAIT = Words("listed market sell sale sold stock inventory")
FROM_THE_PRICE = Words(
    "*profit margin *payout proceeds *commission earnings markup roi gewinn *auszahlung *provision comision "
    "*利益 *手数料"
)
CHARGE = Words("fee fees tax taxes vat net netto discount *gebühr *steuer mwst frais tva iva btw *税")
MONEY = Words("gross total subtotal premium revenue amount paid")
CURRENCY = Words("*currency ccy curr *währung devise moneda moeda valuta валюта")
SALE_RECORD = Words(
    "sale sales order invoice transaction receipt deal *bestell *auftrag *rechnung commande pedido заказа"
)
_STATUS = Words(
    "*status state result outcome *ergebnis statut état résultat estado resultado stato esito *durum *статус "
    "*状态 *状況 *状態 *結果 *结果 *ステータス *상태"
)
_OF_A_DEAL = Words("payment financial fulfillment fulfilment delivery shipping auction lot listing lineitem del la du")
BESIDE_A_STATUS = Words("is was has item out at on date time amount total value flag to by buyer customer de am le")
_ID = Words("id uuid guid no nr num number # ref reference code key nummer numero номер")


def is_status(name: str) -> bool:
    """As `Financial Status` is, and `title status` or `MOT result` is not."""
    words = words_of(name)
    return any(map(_STATUS, words)) and all(
        _STATUS(w) or SALE_RECORD(w) or BESIDE_A_STATUS(w) or _OF_A_DEAL(w) for w in words
    )


def is_of_a_customer(name: str) -> bool:
    return CUSTOMER(name) and "verkaufer" not in "".join(words_of(name))


def is_of_a_person(name: str) -> bool:
    """Or of where one is. A bare `name` may be a person's."""
    is_bare_name = len(words_of(name)) == 1 and words_of(name)[0] in NAME.whole
    return is_bare_name or any(words(name) for words in (CUSTOMER, PERSON, PLACE, CONTACT))


def is_of_the_item(name: str) -> bool:
    return ITEM(name) and not is_of_a_person(name)


def is_sale_id(name: str) -> bool:
    """As `id` or `Order Number` is, and `customer_id` or `vin` is not: those may come back with another sale."""
    words = words_of(name)
    if SALE_RECORD(name) or plain_name(name).removesuffix("id") in SALE_RECORD.whole:
        return all(
            SALE_RECORD(word.removesuffix("id")) or _ID(word) or word in ("de", "line", "item", "record")
            for word in words
        )
    return words in (("id",), ("uuid",), ("guid",))
